#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "storage/base/arithmetic.h"

namespace sluice {

// Several spans seen as one sequence, so that threads can share it equally whatever their lengths.
template <typename T>
class Concatenation {
 public:
  Concatenation() = default;
  explicit Concatenation(std::span<T> piece) { Append(piece); }

  void Append(std::span<T> piece) {
    if (!piece.empty()) pieces_.push_back({piece, size() + piece.size()});
  }
  uint64_t size() const { return pieces_.empty() ? 0 : pieces_.back().end; }

  // Calls visit(values, position) for each contiguous stretch of `range`, in order. `position` is
  // the place of the stretch in the sequence.
  template <typename Visit>
  void ForEach(Range range, const Visit& visit) const {
    auto piece = std::ranges::upper_bound(pieces_, range.begin, {}, &Piece::end);
    for (uint64_t position = range.begin; position < range.end; position = (piece++)->end) {
      const std::span<T> rest = piece->values.last(piece->end - position);
      visit(rest.first(std::min<uint64_t>(rest.size(), range.end - position)), position);
    }
  }

  // Copies the values of `range` to `out`.
  void Copy(Range range, std::remove_const_t<T>* out) const {
    ForEach(range, [&](std::span<T> some, uint64_t position) {
      std::ranges::copy(some, out + (position - range.begin));
    });
  }

 private:
  struct Piece {
    std::span<T> values;
    uint64_t end;  // The position after the piece's last value.
  };

  std::vector<Piece> pieces_;
};

}  // namespace sluice
