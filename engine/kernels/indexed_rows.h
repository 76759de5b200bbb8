#pragma once

#include <cstdint>

namespace sluice {

// Packs a row, and an index into a batch's arrays, into a word that sorts by row.
class IndexedRows {
 public:
  constexpr explicit IndexedRows(int index_bits) : bits_(index_bits) {}

  constexpr uint64_t Pack(uint64_t row, uint64_t index) const { return (row << bits_) | index; }
  constexpr uint64_t Row(uint64_t word) const { return word >> bits_; }
  constexpr uint64_t Index(uint64_t word) const { return word & ((uint64_t{1} << bits_) - 1); }

 private:
  int bits_;
};

}  // namespace sluice
