// What a learner needs of a model, be it for a graph of one type or for a typed one.
#pragma once

#include <vector>

#include "engine/nn/conv.h"

namespace sluice {

struct TypedBatch;

// A sampled batch, on a device.
struct ModelInput {
  Accumulators gathered;  // The last hop's sums and roots.
  const float* normalisers = nullptr;
  std::vector<Edges> hops;  // The other hops, from the features inwards.
  Value rows;  // With learned inputs: each input node's features, then its learned row.
  const TypedBatch* typed = nullptr;  // For a typed graph, in place of the first three members.
  const portable::Pull* deferred = nullptr;  // If set, `gathered` has no data. See Matrix.
};

enum class Output { kLogits, kEmbeddings };

class Network {
 public:
  virtual ~Network() = default;

  virtual const TensorList& tensors() const = 0;
  virtual uint32_t width(Output output) const = 0;
  // The tensors that make the logits.
  virtual Head head() const = 0;
  // Runs the model, and returns a row for each distinct seed.
  virtual Value Run(const Scope& scope, const ModelInput& input, Output output,
                    const Dropout& dropout) const = 0;
};

}  // namespace sluice
