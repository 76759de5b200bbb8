// A typed run's model, as far as it computes the nodes of one type.
//
// Take a model of two hops for users, whose orders each name an item. It computes users with both
// layers and its head. Orders are first met one hop out, so their embeddings are the first layer's
// output. Items are met only in the last hop, so theirs are the output of their encoder.
#pragma once

#include <cstdint>

#include "engine/run/typed_run.h"

namespace sluice {

class TypedNetwork final : public Network {
 public:
  // `run` is bound to `graph`, and outlives the network. Throws kUsage if its model never reads
  // `set`. A type other than the task's has only Output::kEmbeddings.
  TypedNetwork(const TypedRun& run, const Graph& graph, NodeSetId set);

  // What to draw for the batches that Run takes.
  const TypedSampling& sampling() const { return sampling_; }
  size_t layers() const { return layers_; }  // How many of the model's layers compute the type.

  const TensorList& tensors() const override { return model_.tensors(); }
  uint32_t width(Output output) const override { return model_.width(output); }
  Head head() const override { return model_.head(); }
  Value Run(const Scope& scope, const ModelInput& input, Output output,
            const Dropout& dropout) const override;

  // As TypedModel::Footprint.
  uint64_t Footprint(const Device& device, Precision precision, TypedBounds bounds,
                     Output output) const;

 private:
  const TypedModel& model_;
  size_t layers_;
  TypedSampling sampling_;
};

}  // namespace sluice
