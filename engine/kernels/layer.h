// One GraphSAGE layer on all threads, fused with the aggregation that follows it:
//
//   next accumulators = aggregate(dropout(relu([means | roots] * weights^T + bias)))
//
// A layer has about ten times the rows of the next, so its output is by far the largest thing in
// a step. Here it exists only a strip at a time. Every sum runs in an order fixed by the shapes
// alone, so the results are the same on any number of threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/kernels/block.h"
#include "engine/kernels/dense.h"
#include "storage/base/thread_pool.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

struct Compute {
  ThreadPool& pool;
  BufferManager& memory;
  Precision precision = Precision::kFp32;
};

struct Layer {
  Matrix input;
  Matrix weights;  // f32, [outputs, input.columns()].
  const float* bias = nullptr;
  // Null for the last layer, whose output is the plain product plus the bias.
  const Block* next = nullptr;
  Dropout dropout;
};

struct LayerShape {
  size_t rows = 0;
  size_t inputs = 0;  // Means and roots together.
  size_t outputs = 0;
};

// The most memory that a call allocates for itself, for a layer of up to this many rows.
uint64_t ForwardFootprint(const LayerShape& shape, int threads);
uint64_t BackwardFootprint(const LayerShape& shape, int threads);

// `out` is [next->destinations(), 2 * outputs], f32 accumulators; for the last layer it is
// [rows, outputs]. Give `mask`, of MaskRowBytes for each row, if a backward pass will follow.
void LayerForward(const Compute& compute, const Layer& layer, uint8_t* mask, float* out);

struct LayerGradients {
  std::array<float*, 2> weights{};  // Shaped as the parts of Layer::weights.
  float* bias = nullptr;
  float* input = nullptr;  // Optional: [rows, inputs], of the sums before their scaling.
};

// `upstream` is the gradient of LayerForward's `out`.
void LayerBackward(const Compute& compute, const Layer& layer, const uint8_t* mask,
                   const float* upstream, const LayerGradients& gradients);

// DenseForward over all threads. It allocates at most DenseFootprint.
void ParallelDense(const Compute& compute, const DenseForwardJob& job, Range rows, float* out);
uint64_t DenseFootprint(size_t inputs, size_t outputs, int threads);

}  // namespace sluice
