// The model on one sampled batch, without gradients.
#pragma once

#include <cstdint>
#include <span>

#include "engine/kernels/layer.h"
#include "engine/nn/parameters.h"
#include "engine/pipeline/batch.h"
#include "engine/sample/bounds.h"

namespace sluice {

// Layer `index` of the model, on `batch`. `previous` is the output of the layer before, if any.
Layer BindLayer(const Parameters& weights, const Batch& batch, size_t index, float* previous);

// The rows and columns of LayerForward's output.
std::array<size_t, 2> OutputShape(const Layer& layer);

// A value for each output row of a batch.
struct BatchOutput {
  const float* Row(size_t row) const { return first + (row * step); }

  Array<float> storage;
  const float* first = nullptr;
  size_t step = 0;
};

BatchOutput Logits(const Compute& compute, const Parameters& weights, const Batch& batch);
// The last hidden layer. Requires two layers or more.
BatchOutput Embeddings(const Compute& compute, const Parameters& weights, const Batch& batch);

enum class Passes { kForward, kForwardAndBackward };

// The most memory that the layers take on one batch within `hops`, apart from the weights.
uint64_t LayersFootprint(const ModelShape& shape, std::span<const HopBound> hops, int threads,
                         Passes passes);

}  // namespace sluice
