// The model of a typed graph: an encoder for each node type, a layer for each hop, and a linear
// head. docs/models.md defines it, and names its tensors.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/batch/typed_spec.h"
#include "engine/nn/network.h"
#include "engine/typed/encoders.h"

namespace sluice {

class TypedModel final : public Network {
 public:
  // Throws kUsage for a kind of model, or an option, that typed graphs do not take.
  static void Check(const ModelOptions& options);
  // The tensors of the model that the constructor would make, with any graph.
  static TensorList TensorsOf(const ModelOptions& options, const Encoders& encoders,
                              uint32_t outputs, uint32_t learned_dim = 0);

  // A model that takes batches of `graph`, and keeps no reference to its arguments. `learned_dim`
  // is the width of the learned inputs, if any type has them; they are among the tensors. Throws as
  // Check and Bind do.
  TypedModel(const ModelOptions& options, const Encoders& encoders, const Graph& graph,
             uint32_t outputs, uint32_t learned_dim = 0);
  TypedModel(TypedModel&& other) noexcept;
  ~TypedModel() override;

  const TensorList& tensors() const override;
  uint32_t width(Output output) const override;
  Head head() const override;
  // Runs the model on input.typed, and returns a row for each node of the first frontier.
  // Embeddings are the head's input. A batch with fewer hops than the model, which are the model's
  // last, may have seeds of any type that those hops start from: their embeddings are the output of
  // that many layers.
  Value Run(const Scope& scope, const ModelInput& input, Output output,
            const Dropout& dropout) const override;

  // The device bytes that DeviceModel::Compute takes for a batch within `bounds`, and those that
  // Learner::ComputeGradient takes, not counting its loss's. Neither counts the tensors or the
  // batch. On the host, Compute takes only its result: width(output) floats for each seed.
  uint64_t Footprint(const Device& device, Precision precision, const TypedBounds& bounds,
                     Output output) const;
  uint64_t StepFootprint(const Device& device, Precision precision,
                         const TypedBounds& bounds) const;

 private:
  struct Parts;

  std::unique_ptr<const Parts> parts_;
};

}  // namespace sluice
