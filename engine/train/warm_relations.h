// A warm start's share of the tensors that depend on the relations of a data set of triples.
#pragma once

#include <optional>

#include "engine/train/warm_columns.h"

namespace sluice {

// For each row that the new run has for a relation or its reverse, the earlier run's. Relations go
// by name. A graph that has no relations has one row, or with a reverse two.
ColumnMatch MatchRelations(const RunColumns& before, const RunColumns& now);

// Fills the tensors of an encoder that depend on relations. The arguments outlive this object.
struct WarmRelations {
  // Whether either model has bases, so that a layer's columns are not simply those of its input.
  bool has_bases() const;

  // Fills tensor `id` from the earlier run's, and returns whether that had anything for it. Returns
  // nothing for a tensor that relations have no part in. A new relation, and the gates and shifts
  // of a new input column, keep their initial values.
  std::optional<bool> Copy(TensorId id) const;

  const Model& old_model;
  const Parameters& old_weights;
  const Model& model;
  const Parameters& weights;
  const ColumnMatch& relations;
  const ColumnMatch& inputs;
};

}  // namespace sluice
