// A model's weights, as plain floats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/kernels/dense.h"
#include "storage/base/keyed_random.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

struct TensorSpec {
  std::string name;
  std::vector<int64_t> shape;
  Range floats;  // Its place among all the parameters.
};

struct ModelShape {
  // Each layer has these, in this order.
  enum Tensor : uint8_t { kNeighbourWeight, kRootWeight, kBias, kTensorsPerLayer };

  uint32_t inputs(size_t layer) const { return layer == 0 ? feature_dim : hidden; }
  uint32_t outputs(size_t layer) const { return layer + 1 == layers ? classes : hidden; }

  // Named as in PyG's GraphSAGE, such as convs.0.lin_l.weight.
  std::vector<TensorSpec> Tensors() const;
  uint64_t parameters() const { return Tensors().back().floats.end; }
  // The budget that one Parameters takes.
  uint64_t Footprint() const { return BufferManager::Charge(parameters() * sizeof(float)); }

  uint32_t feature_dim = 0;
  uint32_t hidden = 0;
  uint32_t classes = 0;
  uint32_t layers = 0;
};

// One float for each parameter: the weights, or something shaped like them.
class Parameters {
 public:
  // All zero.
  Parameters(BufferManager& memory, const ModelShape& shape);

  // As PyG does it: uniform within 1 / sqrt(inputs).
  void Initialise(RandomKey key) const;
  void CopyFrom(const Parameters& other) const;

  const ModelShape& shape() const { return shape_; }
  const std::vector<TensorSpec>& tensors() const { return tensors_; }
  std::span<float> values() const { return values_.span(); }
  std::string Digest() const;

  // [neighbour weights | root weights] of a layer.
  Matrix Weights(size_t layer) const;
  const float* Bias(size_t layer) const { return At(layer, ModelShape::kBias); }

 private:
  const float* At(size_t layer, ModelShape::Tensor tensor) const;

  ModelShape shape_;
  std::vector<TensorSpec> tensors_;
  Array<float> values_;
};

}  // namespace sluice
