// The sizes in which the partitioner pages. Tests lower them, so that a small graph is paged as a
// large one is.
#pragma once

#include <cstdint>

#include "sluice/partition.h"
#include "storage/scan/scanner.h"

namespace sluice {
namespace partition {

struct Grain {
  // The most links in a Batch: a power of two, from 128 up to this. It decides the result.
  uint64_t batch_links = kChunkBytes / sizeof(uint32_t);
  uint64_t most_room = UINT64_MAX;  // The most bytes of room that a Pager has.
};

}  // namespace partition

// As in partition.h, which has the default grain.
PartitionReport Partition(const Resources& resources, const Path& dataset,
                          const PartitionOptions& options, const partition::Grain& grain);

}  // namespace sluice
