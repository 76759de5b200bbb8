#include "engine/nn/parameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "storage/format/checksum.h"

namespace sluice {

std::vector<TensorSpec> ModelShape::Tensors() const {
  std::vector<TensorSpec> tensors;
  uint64_t floats = 0;
  for (size_t layer = 0; layer < layers; ++layer) {
    const auto add = [&](std::string_view name, std::vector<int64_t> shape) {
      const uint64_t size = shape.size() == 1 ? shape[0] : shape[0] * shape[1];
      tensors.push_back(
          {fmt::format("convs.{}.{}", layer, name), std::move(shape), {floats, floats + size}});
      floats += size;
    };
    add("lin_l.weight", {outputs(layer), inputs(layer)});
    add("lin_r.weight", {outputs(layer), inputs(layer)});
    add("lin_l.bias", {outputs(layer)});
  }
  return tensors;
}

Parameters::Parameters(BufferManager& memory, const ModelShape& shape)
    : shape_(shape),
      tensors_(shape.Tensors()),
      values_(memory.AllocateArray<float>(shape.parameters(), "the model")) {
  std::ranges::fill(values_, 0.0F);
}

void Parameters::Initialise(RandomKey key) const {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const double bound = 1 / std::sqrt(shape_.inputs(i / ModelShape::kTensorsPerLayer));
    RandomStream random(key.With(i));
    for (float& value : values().subspan(tensors_[i].floats.begin, tensors_[i].floats.size())) {
      value = static_cast<float>(((2 * random.Unit()) - 1) * bound);
    }
  }
}

void Parameters::CopyFrom(const Parameters& other) const {
  std::ranges::copy(other.values_, values_.begin());
}

std::string Parameters::Digest() const { return HexDigest(Hash(std::as_bytes(values()))); }

Matrix Parameters::Weights(size_t layer) const {
  return {.rows = shape_.outputs(layer),
          .parts = {Columns::Of(At(layer, ModelShape::kNeighbourWeight), shape_.inputs(layer)),
                    Columns::Of(At(layer, ModelShape::kRootWeight), shape_.inputs(layer))}};
}

const float* Parameters::At(size_t layer, ModelShape::Tensor tensor) const {
  return &values_[tensors_[(layer * ModelShape::kTensorsPerLayer) + tensor].floats.begin];
}

}  // namespace sluice
