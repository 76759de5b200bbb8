#pragma once

#include <atomic>
#include <cstdint>

#include "storage/base/arithmetic.h"
#include "storage/io/file_system.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// The blocks of a file that a scan wants.
class BlockSet {
 public:
  static uint64_t Footprint(uint64_t file_bytes);

  // Every block that holds some of `bytes`. It takes no memory, and cannot be added to.
  explicit BlockSet(Range bytes);
  // An empty set, for a file of `file_bytes`.
  BlockSet(BufferManager& memory, uint64_t file_bytes) : BlockSet(memory, Range{0, file_bytes}) {}
  // An empty set, to which no block outside `within` will be added.
  BlockSet(BufferManager& memory, Range within);

  // Adds the blocks that hold [offset, offset + size), which is within the file and not empty.
  // Thread-safe.
  void Add(uint64_t offset, uint64_t size) {
    const uint64_t last = (offset + size - 1) / kBlockBytes;
    for (uint64_t block = offset / kBlockBytes; block <= last; ++block) {
      const std::atomic_ref word(words_[(block - blocks_.begin) / 64]);
      const uint64_t bit = uint64_t{1} << (block % 64);
      if ((word.load(std::memory_order_relaxed) & bit) == 0) {
        word.fetch_or(bit, std::memory_order_relaxed);
      }
    }
  }

  // Whether the set has every block that holds some of `bytes`, which are as for Add. Thread-safe.
  bool HasAll(Range bytes) const;

  // One past the last block that could be in the set.
  uint64_t end() const { return blocks_.end; }
  // The first block in [from, limit) that is in the set, or that is not; else `limit`.
  // Requires limit <= end().
  uint64_t NextPresent(uint64_t from, uint64_t limit) const;
  uint64_t NextAbsent(uint64_t from, uint64_t limit) const;

 private:
  uint64_t NextBit(uint64_t from, uint64_t limit, uint64_t flip) const;

  Range blocks_;
  Array<uint64_t> words_;  // A bit for each block. Empty if every block in blocks_ is present.
};

}  // namespace sluice
