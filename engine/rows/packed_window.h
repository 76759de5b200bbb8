#pragma once

#include <memory>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/rows/row_pass.h"

namespace sluice {

// A window of batches in scratch files. Their last hops name rows of `rows`, in place of nodes.
struct PackedWindow {
  // To write one while another is read.
  static uint64_t Footprint(uint64_t buffer_bytes);
  // The most that SampleBytes() comes to, for batches of that size that have that many nodes.
  static uint64_t MostSampleBytes(uint64_t batch_bytes, uint64_t nodes);

  PackedWindow() = default;
  // Takes batches whose last hops are sorted by source, with their factors, and leaves them empty.
  PackedWindow(const Resources& resources, const Graph& dataset, const BatchSpec& spec,
               std::span<Batch> batches, uint64_t buffer_bytes);

  // Without their inputs.
  std::vector<Batch> ReadBatches(BufferManager& memory, const Graph& dataset, const BatchSpec& spec,
                                 uint64_t buffer_bytes) const;

  uint64_t row_count() const { return nodes->bytes() / sizeof(NodeId); }
  // On disk, without `rows`.
  uint64_t SampleBytes() const;

  std::unique_ptr<BlockFile> samples;
  std::unique_ptr<BlockFile> nodes;  // Those that the batches want, ascending.
  std::unique_ptr<BlockFile> rows;   // Theirs, once a pass has copied them.
  std::vector<uint64_t> input_rows;  // Of each batch.
};

}  // namespace sluice
