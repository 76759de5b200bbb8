// One layer of a typed model. For each node type that its hop has as destinations, it computes
//
//   dropout(relu(layer_norm(linear(own row, own age) + what each edge type adds)))
//
// where only the first layer takes the age, and the norm is optional.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/typed/relation_conv.h"
#include "engine/typed/type_encoder.h"

namespace sluice {

// What the layers of a model share.
struct TypedSchema {
  Binding binding;
  // An entry for each of Encoders::edges, which is set if its edges have fields or weights.
  std::vector<std::optional<TypeEncoder>> edge_encoders;
};

class TypedLayer {
 public:
  // Layer `index`, from the inputs inwards. Adds its tensors to `tensors`.
  TypedLayer(const ModelOptions& options, const Encoders& encoders, size_t index,
             TensorList& tensors);

  // `sources` and the result have an entry for each of Encoders::nodes, which is empty if the batch
  // has no rows of that type there.
  std::vector<Value> Run(const Scope& scope, const TypedSchema& schema, const TypedBatch& batch,
                         const std::vector<Value>& sources, const Dropout& dropout) const;

 private:
  struct Relation {
    size_t type;  // An index into Encoders::edges.
    size_t src;   // An index into Encoders::nodes.
    RelationConv conv;
  };

  struct Destination {
    size_t type = 0;  // An index into Encoders::nodes.
    TensorId root_weights = TensorList::kNone;
    TensorId bias = TensorList::kNone;
    TensorId age_weights = TensorList::kNone;
    TensorId norm_weight = TensorList::kNone;
    TensorId norm_bias = TensorList::kNone;
    std::vector<Relation> relations;
  };

  Value Sum(const Scope& scope, const TypedSchema& schema, const TypedBatch& batch,
            const std::vector<Value>& sources, const Destination& destination) const;
  const TypedHop& HopIn(const TypedBatch& batch) const {
    return batch.hops[batch.hops.size() - 1 - index_];
  }

  size_t index_;
  bool residual_;
  std::vector<Destination> destinations_;
};

}  // namespace sluice
