#pragma once

#include "engine/kernels/block.h"
#include "engine/sample/sampler.h"

namespace sluice {

// A batch that is ready to compute on: the first layer's aggregation is done.
struct Batch {
  size_t layers() const { return sample.blocks.size() + 1; }
  // Into the layer after `layer`, where layer 0 is nearest the features. Null for the last.
  const Block* BlockAfter(size_t layer) const {
    return layer + 1 < layers() ? &sample.blocks[layers() - 2 - layer] : nullptr;
  }

  // Makes room for the input of a batch whose last hop is sampled.
  void AllocateInput(BufferManager& memory, uint32_t dim, Accumulators::Roots roots) {
    const size_t rows = sample.frontier.size();
    storage = memory.Allocate(rows * Accumulators::RowBytes(dim, roots), "a batch's input");
    input = {storage.data(), rows, dim, roots};
  }

  SampledBatch sample;
  Buffer storage;
  Accumulators input;       // In `storage`. Its scales are sample.scales.
  uint64_t input_rows = 0;  // The distinct feature rows behind it, if they were counted.
};

}  // namespace sluice
