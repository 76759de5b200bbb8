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
  Dropout dropout;              // Only with ReLU.
  const Edges* next = nullptr;  // Likewise.
  uint8_t* mask = nullptr;      // If a backward pass will follow ReLU: MaskBytes of them.
};

struct LayerGradients {
  ConstRows upstream;  // That of the forward pass's `out`.
  std::array<Rows, 2> weights;
  float* bias = nullptr;      // If the layer has one.
  std::array<Rows, 2> input;  // Optional. Of each part before its scaling.
};

uint64_t MaskBytes(const Layer& layer);

// The most memory that a call allocates for itself. They grow with the rows, and read no values.
uint64_t ForwardFootprint(const Layer& layer, int threads);
uint64_t BackwardFootprint(const Layer& layer, int threads);

// With layer.next, `out` is its destinations' packed f32 accumulators, with roots if they have
// room.
void LayerForward(ThreadPool& pool, BufferManager& memory, const Layer& layer, Rows out);
void LayerBackward(ThreadPool& pool, BufferManager& memory, const Layer& layer,
                   const LayerGradients& gradients);

}  // namespace sluice
