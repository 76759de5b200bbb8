#pragma once

#include <cstdint>
#include <vector>

#include "sluice/runtime.h"
#include "storage/format/block_file.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// The stored checksums of block files, paged through a fixed amount of memory.
class ChecksumPages {
 public:
  static constexpr uint64_t kPageBytes = KiB(64);
  static constexpr uint64_t kBlocksPerPage = kPageBytes / sizeof(uint32_t);

  ChecksumPages(BufferManager& memory, size_t pages);

  uint32_t Get(const BlockFile& file, uint64_t block) {
    const ChunkKey key{.file = file.id(), .index = block / kBlocksPerPage};
    if (loaded_.empty() || loaded_[current_] != key) Turn(file, key);
    return checksums_[(current_ * kBlocksPerPage) + (block % kBlocksPerPage)];
  }

 private:
  void Turn(const BlockFile& file, ChunkKey key);

  Array<uint32_t> checksums_;
  std::vector<ChunkKey> loaded_;
  size_t current_ = 0;
};

}  // namespace sluice
