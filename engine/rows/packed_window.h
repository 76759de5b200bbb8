#pragma once

#include <memory>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/kernels/edge_key.h"
#include "storage/base/semaphore.h"

namespace sluice {

// A window of batches in scratch files. Their keys name rows of `rows`, in place of nodes.
struct PackedWindow {
  // The memory to write one window while another is read.
  static uint64_t Footprint(uint64_t buffer_bytes);
  // The most that SampleBytes() comes to, for batches of that size that have that many nodes.
  static uint64_t MostSampleBytes(uint64_t batch_bytes, uint64_t nodes);

  // Takes batches that are sorted by source, and leaves them empty.
  PackedWindow(const Resources& resources, EdgeKeys edge_keys, std::span<Batch> batches,
               uint64_t buffer_bytes);

  // Reads the batches back. They have no sums yet.
  std::vector<Batch> ReadBatches(BufferManager& memory, uint64_t buffer_bytes) const;

  uint64_t row_count() const { return nodes->bytes() / sizeof(NodeId); }
  // The bytes on disk, without `rows`.
  uint64_t SampleBytes() const;

  Permit scratch;                      // The scratch space that the files take.
  size_t count = 0;                    // The number of batches.
  std::unique_ptr<BlockFile> samples;  // The batches, spooled.
  std::unique_ptr<BlockFile> nodes;    // The nodes that the batches want, ascending.
  Column rows;                         // Those nodes' rows, once a pass has copied them.
};

}  // namespace sluice
