// What one edge type adds to its destinations in one layer:
//
//   weights * aggregate(sources) + context_weights * [the edges' mean age features, log(1 +
//   degree)]
//
// The aggregate is a mean, or for GAT a sum under attention. A foreign key's reverse has one edge
// for a destination, whose age is the destination's own, so it adds just weights * source.
#pragma once

#include <cstdint>
#include <string>

#include "engine/batch/typed_batch.h"
#include "engine/nn/conv.h"
#include "engine/typed/encoders.h"

namespace sluice {

inline constexpr uint32_t kAgeFeatures = portable::EncodeAges::kRates;

// A row of age features for each of `count` ages on the tape's device.
Value AgeFeatures(Tape& tape, size_t count, const float* ages);

class RelationConv {
 public:
  struct Spec {
    std::string layer;  // The prefix of the layer's tensors' names.
    size_t index = 0;   // The edge type's index in Encoders::edges.
    uint32_t width = 0;
    uint32_t heads = 0;                  // 0 for a mean.
    TensorId basis = TensorList::kNone;  // If set, the weights are a mixture of its rows.
  };

  // The rows that a layer has for one block.
  struct Operands {
    Value sources;
    Value edges;  // Each edge's encoded fields, which are added to its source. It may be empty.
    Value roots;  // The frontier's own rows.
  };

  // Adds the tensors to `tensors`.
  RelationConv(const Spec& spec, const EdgeEncoder& type, TensorList& tensors);

  // Adds to the rows of `out`, which has one for each node of the frontier, that drew any edge.
  void AddTo(const Scope& scope, const TypedBlock& block, const Operands& operands,
             const Value& out) const;

 private:
  Value Weights(const Scope& scope) const;
  Value Context(Tape& tape, const TypedBlock& block) const;
  // Each edge's weight in each head. `indices` are the edges' rows in `sources`.
  Value Attention(const Scope& scope, const TypedBlock& block, const Value& sources,
                  const uint32_t* indices, const Value& roots) const;

  bool timed_;
  bool single_;
  uint32_t width_;
  uint32_t heads_;
  TensorId basis_;
  TensorId weights_ = TensorList::kNone;  // With a basis, the mixture.
  TensorId context_weights_ = TensorList::kNone;
  // The rest are for attention.
  TensorId as_source_ = TensorList::kNone;
  TensorId as_destination_ = TensorList::kNone;
  TensorId age_weights_ = TensorList::kNone;
  TensorId as_edge_ = TensorList::kNone;
};

}  // namespace sluice
