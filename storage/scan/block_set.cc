#include "storage/scan/block_set.h"

#include <algorithm>
#include <bit>

namespace sluice {

uint64_t BlockSet::Footprint(uint64_t file_bytes) {
  return BufferManager::Charge(CeilDiv(file_bytes, 64 * kBlockBytes) * sizeof(uint64_t));
}

BlockSet::BlockSet(Range bytes) {
  if (bytes.size() > 0) blocks_ = {bytes.begin / kBlockBytes, CeilDiv(bytes.end, kBlockBytes)};
}

BlockSet::BlockSet(BufferManager& memory, uint64_t file_bytes)
    : blocks_{0, CeilDiv(file_bytes, kBlockBytes)},
      words_(memory.AllocateArray<uint64_t>(CeilDiv(blocks_.end, 64), "a read plan")) {
  std::ranges::fill(words_, 0);
}

uint64_t BlockSet::NextPresent(uint64_t from, uint64_t limit) const {
  if (words_.size() > 0) return NextBit(from, limit, 0);
  return std::min(std::max(from, blocks_.begin), limit);
}

uint64_t BlockSet::NextAbsent(uint64_t from, uint64_t limit) const {
  if (words_.size() > 0) return NextBit(from, limit, ~uint64_t{0});
  return from < blocks_.begin ? std::min(from, limit) : limit;
}

uint64_t BlockSet::NextBit(uint64_t from, uint64_t limit, uint64_t flip) const {
  for (; from < limit; from = RoundDown(from, 64) + 64) {
    const uint64_t word = (words_[from / 64] ^ flip) >> (from % 64);
    if (word != 0) return std::min(from + std::countr_zero(word), limit);
  }
  return limit;
}

}  // namespace sluice
