// The two ways in which a row gets its split by itself: by a word, or by a hash of its id.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "storage/base/keyed_random.h"
#include "storage/input/cell.h"

namespace sluice {

// Stands beside the values of Split for a row that is in none.
inline constexpr uint8_t kNoSplit = 3;

// The split that `cell` names, which is kNoSplit if it is missing. Nothing for any other word.
std::optional<uint8_t> SplitNamedBy(const Cell& cell);

// A row's split follows from its id and the seed alone, so it is the same in every import.
class SplitDraw {
 public:
  // `shares` are by Split. They may be fewer than three, and add up to less than 1.
  SplitDraw(std::span<const double> shares, uint64_t seed);

  // `id_key` is the IdKey of the row's id.
  uint8_t SplitOf(uint64_t id_key) const;

 private:
  std::array<double, kNoSplit> ends_{};
  RandomKey key_;
};

}  // namespace sluice
