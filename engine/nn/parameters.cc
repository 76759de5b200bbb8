#include "engine/nn/parameters.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "storage/format/checksum.h"

namespace sluice {

Initial Initial::Linear(size_t inputs) { return {1 / std::sqrt(static_cast<double>(inputs))}; }

Initial Initial::Glorot(size_t rows, size_t columns) {
  return {std::sqrt(6 / static_cast<double>(rows + columns))};
}

TensorList::Id TensorList::Add(std::string name, std::vector<int64_t> shape, Initial initial) {
  const uint64_t size = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  specs_.push_back({std::move(name), std::move(shape), {floats(), floats() + size}, initial});
  return static_cast<Id>(specs_.size() - 1);
}

Parameters::Parameters(BufferManager& memory, TensorList tensors)
    : tensors_(std::move(tensors)),
      values_(memory.AllocateArray<float>(tensors_.floats(), "the model")) {
  std::ranges::fill(values_, 0.0F);
}

void Parameters::Initialise(RandomKey key) const {
  for (size_t i = 0; i < tensors().size(); ++i) {
    const auto& [name, shape, floats, initial] = tensors()[i];
    RandomStream random(key.With(i));
    for (float& value : values().subspan(floats.begin, floats.size())) {
      value = static_cast<float>(initial.centre + (((2 * random.Unit()) - 1) * initial.bound));
    }
  }
}

void Parameters::CopyFrom(const Parameters& other) const {
  std::ranges::copy(other.values_, values_.begin());
}

std::string Parameters::Digest() const { return HexDigest(Hash(bytes())); }

}  // namespace sluice
