#include "storage/scan/block_set.h"

#include <algorithm>
#include <bit>

namespace sluice {

uint64_t BlockSet::Footprint(uint64_t file_bytes) {
  return ChargeFor<uint64_t>(CeilDiv(file_bytes, 64 * kBlockBytes));
}

BlockSet::BlockSet(Range bytes) {
  if (bytes.size() > 0) blocks_ = {bytes.begin / kBlockBytes, CeilDiv(bytes.end, kBlockBytes)};
}

BlockSet::BlockSet(BufferManager& memory, Range within)
    : blocks_{RoundDown(within.begin / kBlockBytes, 64), CeilDiv(within.end, kBlockBytes)},
      words_(memory.AllocateArray<uint64_t>(CeilDiv(blocks_.size(), 64), "a read plan")) {
  std::ranges::fill(words_, 0);
}

bool BlockSet::HasAll(Range bytes) const {
  const uint64_t end = CeilDiv(bytes.end, kBlockBytes);
  for (uint64_t block = bytes.begin / kBlockBytes; block < end; block = RoundDown(block, 64) + 64) {
    const std::atomic_ref word(words_[(block - blocks_.begin) / 64]);
    const uint64_t absent = ~word.load(std::memory_order_relaxed) >> (block % 64);
    if (absent != 0) return block + std::countr_zero(absent) >= end;
  }
  return true;
}

uint64_t BlockSet::NextPresent(uint64_t from, uint64_t limit) const {
  if (words_.size() > 0) return NextBit(std::max(from, blocks_.begin), limit, 0);
  return std::min(std::max(from, blocks_.begin), limit);
}

uint64_t BlockSet::NextAbsent(uint64_t from, uint64_t limit) const {
  if (from < blocks_.begin) return std::min(from, limit);
  return words_.size() > 0 ? NextBit(from, limit, ~uint64_t{0}) : limit;
}

uint64_t BlockSet::NextBit(uint64_t from, uint64_t limit, uint64_t flip) const {
  for (; from < limit; from = RoundDown(from, 64) + 64) {
    const uint64_t word = (words_[(from - blocks_.begin) / 64] ^ flip) >> (from % 64);
    if (word != 0) return std::min(from + std::countr_zero(word), limit);
  }
  return limit;
}

}  // namespace sluice
