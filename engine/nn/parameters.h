// A model's weights, as plain floats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "storage/base/arithmetic.h"
#include "storage/base/keyed_random.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// Initial values are uniform within `bound` of `centre`.
struct Initial {
  // The initial values of torch.nn.Linear's weights and bias.
  static Initial Linear(size_t inputs);
  static Initial Glorot(size_t rows, size_t columns);

  double bound = 0;
  double centre = 0;
};

struct TensorSpec {
  std::string name;
  std::vector<int64_t> shape;
  Range floats;  // The tensor's range among all the model's floats.
  Initial initial;
};

// The tensors of a model, one after another.
class TensorList {
 public:
  using Id = int;
  static constexpr Id kNone = -1;

  Id Add(std::string name, std::vector<int64_t> shape, Initial initial);

  const std::vector<TensorSpec>& specs() const { return specs_; }
  uint64_t floats() const { return specs_.empty() ? 0 : specs_.back().floats.end; }
  // The bytes of budget that one Parameters takes.
  uint64_t Footprint() const { return ChargeFor<float>(floats()); }

 private:
  std::vector<TensorSpec> specs_;
};

// One float for each parameter: the weights, or something shaped like them.
class Parameters {
 public:
  // Allocates the parameters, all zero.
  Parameters(BufferManager& memory, TensorList tensors);

  void Initialise(RandomKey key) const;
  void CopyFrom(const Parameters& other) const;

  const std::vector<TensorSpec>& tensors() const { return tensors_.specs(); }
  std::span<float> values() const { return values_.span(); }
  std::span<std::byte> bytes() const { return std::as_writable_bytes(values()); }
  std::string Digest() const;

 private:
  TensorList tensors_;
  Array<float> values_;
};

// Adam's state, on the host.
struct OptimiserState {
  OptimiserState(BufferManager& memory, const TensorList& tensors)
      : first_moment(memory, tensors), second_moment(memory, tensors) {}

  Parameters first_moment;
  Parameters second_moment;
  uint64_t steps = 0;
};

}  // namespace sluice
