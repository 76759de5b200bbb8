// Measuring a disk.
#pragma once

#include <memory>

#include "storage/format/block_file.h"

namespace sluice {

inline constexpr uint64_t kProbeBufferBytes = MiB(2);

// A scratch file of whole buffers. It is random, so that a disk which compresses gains nothing.
std::unique_ptr<BlockFile> WriteProbeFile(const Resources& resources, uint64_t bytes);

// A disk's speeds, in bytes a second.
struct DiskSpeed {
  double read = 0;
  double write = 0;
};

// Reads up to `bytes` of `file`, and writes as many to scratch space. It takes up to `memory`.
DiskSpeed MeasureDisks(const Resources& resources, const BlockFile& file, uint64_t bytes,
                       uint64_t memory);

}  // namespace sluice
