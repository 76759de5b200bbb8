#include "engine/nn/forward.h"

#include <algorithm>
#include <utility>

namespace sluice {
namespace {

Array<float> RunLayers(const Compute& compute, const Parameters& weights, const Batch& batch,
                       size_t layers) {
  Array<float> values;
  for (size_t index = 0; index < layers; ++index) {
    const Layer layer = BindLayer(weights, batch, index, values.data());
    const auto [rows, columns] = OutputShape(layer);
    auto output = compute.memory.AllocateArray<float>(rows * columns, "activations");
    LayerForward(compute, layer, /*mask=*/nullptr, output.data());
    values = std::move(output);
  }
  return values;
}

}  // namespace

Layer BindLayer(const Parameters& weights, const Batch& batch, size_t index, float* previous) {
  Layer layer{.weights = weights.Weights(index),
              .bias = weights.Bias(index),
              .next = batch.BlockAfter(index)};
  if (index == 0) {
    layer.input = MeansAndRoots(batch.input, batch.sample.scales.data());
  } else {
    const Block& block = *batch.BlockAfter(index - 1);
    layer.input = MeansAndRoots({.data = reinterpret_cast<std::byte*>(previous),
                                 .rows = block.destinations(),
                                 .dim = weights.shape().inputs(index)},
                                block.scales.data());
  }
  return layer;
}

std::array<size_t, 2> OutputShape(const Layer& layer) {
  if (layer.next == nullptr) return {layer.input.rows, layer.weights.rows};
  return {layer.next->destinations(), 2 * layer.weights.rows};
}

BatchOutput Logits(const Compute& compute, const Parameters& weights, const Batch& batch) {
  Array<float> logits = RunLayers(compute, weights, batch, batch.layers());
  const float* first = logits.data();
  return {.storage = std::move(logits), .first = first, .step = weights.shape().classes};
}

// They are the roots in the last layer's input.
BatchOutput Embeddings(const Compute& compute, const Parameters& weights, const Batch& batch) {
  const size_t hidden = weights.shape().hidden;
  Array<float> input = RunLayers(compute, weights, batch, batch.layers() - 1);
  const float* first = input.data() + hidden;
  return {.storage = std::move(input), .first = first, .step = 2 * hidden};
}

uint64_t LayersFootprint(const ModelShape& shape, std::span<const HopBound> hops, int threads,
                         Passes passes) {
  uint64_t kept = 0;
  uint64_t scratch = 0;
  for (size_t index = 0; index < shape.layers; ++index) {
    const size_t hop = shape.layers - 1 - index;
    const LayerShape layer{.rows = hops[hop].destinations,
                           .inputs = 2 * size_t{shape.inputs(index)},
                           .outputs = shape.outputs(index)};
    const uint64_t rows = hop == 0 ? layer.rows : 2 * hops[hop - 1].destinations;
    const uint64_t output = BufferManager::Charge(rows * layer.outputs * sizeof(float));
    kept += output;
    scratch = std::max(scratch, ForwardFootprint(layer, threads));
    if (passes == Passes::kForwardAndBackward) {
      kept += output + BufferManager::Charge(layer.rows * MaskRowBytes(layer.outputs));
      scratch = std::max(scratch, BackwardFootprint(layer, threads));
    }
  }
  return kept + scratch;
}

}  // namespace sluice
