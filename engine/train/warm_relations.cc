#include "engine/train/warm_relations.h"

#include <algorithm>
#include <unordered_map>

namespace sluice {
namespace {

LinkShape RelationShapeOf(const RunConfig& config) {
  return {.relations = config.relations, .undirected = config.undirected};
}

std::string RelationName(const Schema& schema, uint32_t relation) {
  return schema.relations.empty() ? std::to_string(relation) : schema.relations[relation];
}

// A matrix among a model's weights, or no rows for kNone.
Rows MatrixIn(const Parameters& weights, TensorId id) {
  if (id == TensorList::kNone) return {};
  const TensorSpec& spec = weights.tensors()[id];
  return {&weights.values()[spec.floats.begin], static_cast<size_t>(spec.shape.back())};
}

// Calls visit(index, source) for each entry of `match` that the earlier run has.
template <typename Visit>
void ForMatched(const ColumnMatch& match, const Visit& visit) {
  for (size_t index = 0; index < match.sources.size(); ++index)
    if (match.sources[index].index != ColumnMatch::kNone) visit(index, match.sources[index]);
}

// One layer that both models have.
class WarmLayer {
 public:
  using Source = ColumnMatch::Source;

  WarmLayer(const WarmRelations& both, size_t layer)
      : both_(both),
        layer_(layer),
        old_(both.old_model.relation_tensors(layer)),
        new_(both.model.relation_tensors(layer)) {
    const uint32_t inputs = both.model.inputs(layer);
    if (layer == 0) {
      columns_ = both.inputs;
    } else if (both.old_model.inputs(layer) == inputs) {
      columns_ = ColumnMatch::Identity(inputs);
    }
  }

  bool CopyGates() const {
    return Fill(old_.gates, new_.gates, columns_, [](float gate, auto...) { return gate; });
  }

  // The weights take over a column's factor, and the bias its shift as if every gate were 1. The
  // relations' shifts make up for the rest.
  bool CopyShifts() const {
    const Rows gates = MatrixIn(both_.old_weights, old_.gates);
    return Fill(old_.shifts, new_.shifts, columns_, [&](float shift, size_t row, const Source& as) {
      const double moved = shift + ((gates[row][as.index] - 1) * as.shift);
      return static_cast<float>(as.factor == 0 ? 0 : moved / as.factor);
    });
  }

  bool CopyMixtures() const {
    return old_.bases == new_.bases &&
           Fill(old_.mixtures, new_.mixtures, ColumnMatch::Identity(new_.bases),
                [](float share, auto...) { return share; });
  }

  // Mixed bases go by their number, and those that are one relation's own by its name.
  bool CopyBases(TensorId old_id, TensorId id) const {
    const bool mixed = new_.mixtures != TensorList::kNone;
    const size_t outputs = both_.model.outputs(layer_);
    if (old_.bases == 0 || new_.bases == 0 || mixed != (old_.mixtures != TensorList::kNone) ||
        (mixed && old_.bases != new_.bases) || both_.old_model.outputs(layer_) != outputs ||
        columns_.found() == 0) {
      return false;
    }
    const ColumnMatch bases = mixed ? ColumnMatch::Identity(new_.bases) : both_.relations;
    const size_t width = columns_.sources.size();
    for (size_t row = 0; row < outputs; ++row) {
      ForMatched(bases, [&](size_t basis, const Source& old_basis) {
        const float* const from = MatrixIn(both_.old_weights, old_id)[row] +
                                  (old_basis.index * both_.old_model.inputs(layer_));
        float* const to = MatrixIn(both_.weights, id)[row] + (basis * width);
        std::fill_n(to, width, 0.0F);
        ForMatched(columns_, [&](size_t column, const Source& as) {
          to[column] = static_cast<float>(from[as.index] * as.factor);
        });
      });
    }
    return bases.found() > 0;
  }

 private:
  // Sets each value of a matrix with a row for each relation, where the earlier run has one, to
  // convert(that value, its row, its column).
  template <typename Convert>
  bool Fill(TensorId old_id, TensorId id, const ColumnMatch& columns,
            const Convert& convert) const {
    const Rows from = MatrixIn(both_.old_weights, old_id);
    const Rows to = MatrixIn(both_.weights, id);
    if (!from) return false;
    ForMatched(both_.relations, [&](size_t row, const Source& old_row) {
      ForMatched(columns, [&](size_t column, const Source& as) {
        to[row][column] = convert(from[old_row.index][as.index], old_row.index, as);
      });
    });
    return both_.relations.found() > 0 && columns.found() > 0;
  }

  const WarmRelations& both_;
  size_t layer_;
  RelationTensors old_;
  RelationTensors new_;
  ColumnMatch columns_;  // The match of the layer's input columns.
};

// The tensor of a layer that multiplies its neighbours' mean, under SAGE's and R-GCN's name for it.
TensorId NeighbourWeights(const Parameters& weights, size_t layer) {
  const std::vector<TensorSpec>& tensors = weights.tensors();
  const auto found =
      std::ranges::find(tensors, fmt::format("convs.{}.lin_l.weight", layer), &TensorSpec::name);
  return found == tensors.end() ? TensorList::kNone
                                : static_cast<TensorId>(found - tensors.begin());
}

}  // namespace

ColumnMatch MatchRelations(const RunColumns& before, const RunColumns& now) {
  const LinkShape old_shape = RelationShapeOf(before.config);
  const LinkShape shape = RelationShapeOf(now.config);
  std::unordered_map<std::string, uint32_t> known;
  for (uint32_t i = 0; i < std::max(old_shape.relations, 1U); ++i)
    known[RelationName(before.schema, i)] = i;
  ColumnMatch match{std::vector<ColumnMatch::Source>(shape.relation_rows())};
  for (uint32_t i = 0; i < std::max(shape.relations, 1U); ++i) {
    const auto found = known.find(RelationName(now.schema, i));
    if (found == known.end()) continue;
    for (const bool backwards : {true, false}) {
      match.sources[shape.RelationRow(i, backwards)].index =
          old_shape.RelationRow(found->second, backwards);
    }
  }
  return match;
}

bool WarmRelations::has_bases() const {
  return old_model.relation_tensors(0).bases > 0 || model.relation_tensors(0).bases > 0;
}

std::optional<bool> WarmRelations::Copy(TensorId id) const {
  for (size_t layer = 0; layer < model.layers(); ++layer) {
    const RelationTensors own = model.relation_tensors(layer);
    const bool bases = has_bases() && id == NeighbourWeights(weights, layer);
    if (!bases && id != own.gates && id != own.shifts && id != own.mixtures) continue;
    if (layer >= old_model.layers()) return false;
    const WarmLayer both(*this, layer);
    if (bases) return both.CopyBases(NeighbourWeights(old_weights, layer), id);
    if (id == own.gates) return both.CopyGates();
    return id == own.shifts ? both.CopyShifts() : both.CopyMixtures();
  }
  return std::nullopt;
}

}  // namespace sluice
