// A linear layer on all threads, which may be fused with the aggregation that follows it:
//
//   next accumulators = aggregate(dropout(relu(input * weights^T + bias)))
//
// A layer has about ten times the rows of the next, so its output is by far the largest thing in
// a step. Fused, it exists only a strip at a time. Every sum runs in an order fixed by the shapes
// alone, so the results are the same on any number of threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/kernels/edges.h"
#include "sluice/train.h"
#include "storage/base/thread_pool.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

struct Layer {
  size_t outputs() const { return weights.rows; }

  Matrix input;
  Matrix weights;               // f32, [outputs, input.columns()].
  const float* bias = nullptr;  // Optional.
  Precision precision = Precision::kFp32;

  bool relu = false;
  Dropout dropout;              // Dropout needs `relu`.
  const Edges* next = nullptr;  // The edges of the aggregation to fuse in, if any. It needs `relu`.
  // Which outputs passed ReLU and dropout, in MaskBytes bytes. Null if no backward pass follows.
  uint8_t* mask = nullptr;
};

struct LayerGradients {
  Columns upstream;  // The gradient of the forward pass's `out`.
  std::array<Rows, 2> weights;
  float* bias = nullptr;  // The bias's gradient. Null if the layer has no bias.
  // Optional: the gradient of the input's first half, or of both, before their normalisers.
  std::array<Rows, 2> input;
};

uint64_t MaskBytes(const Layer& layer);

// The most bytes that LayerForward and LayerBackward allocate for themselves. Both figures depend
// only on the layer's shape, and grow with its rows. `to_input` is whether the input gets a
// gradient.
uint64_t ForwardFootprint(const Layer& layer, int threads);
uint64_t BackwardFootprint(const Layer& layer, bool to_input, int threads);

// Writes the layer's outputs to `out`. With `layer.next`, `out` gets the packed f32 accumulators of
// that hop's destinations, with roots if `out.step` leaves room for them.
void LayerForward(ThreadPool& pool, BufferManager& memory, const Layer& layer, Rows out);
void LayerBackward(ThreadPool& pool, BufferManager& memory, const Layer& layer,
                   const LayerGradients& gradients);

}  // namespace sluice
