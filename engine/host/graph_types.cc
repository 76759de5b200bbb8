#include "engine/host/graph_types.h"

#include "engine/budget.h"
#include "storage/schema/cells.h"

namespace sluice {
namespace {

template <typename Set>
GraphTypes::Type TypeOfSet(const Set& set, uint64_t count) {
  constexpr int64_t kNanosecondsInTick = 1000;
  const Time unit = set.time_style.unit;  // It is 0 for nanoseconds.
  GraphTypes::Type type{.name = set.name,
                        .count = count,
                        .timed = !set.time_column.empty(),
                        .time_unit = unit == 0 ? 1 : unit * kNanosecondsInTick};
  for (const Field& field : set.fields) {
    const bool text = field.encoding == ColumnEncoding::kText;
    const bool coded = text || field.encoding == ColumnEncoding::kCategory ||
                       field.encoding == ColumnEncoding::kHash;
    uint32_t& dim = coded ? type.code_dim : type.feature_dim;
    GraphTypes::Column column{field.name, field.encoding, coded, dim,
                              text ? 2 * field.width : field.width};
    for (const std::string& name : field.categories) column.categories[CategoryCode(name)] = name;
    dim += column.width;
    type.columns.push_back(std::move(column));
  }
  return type;
}

}  // namespace

GraphTypes TypesOf(const Graph& graph) {
  GraphTypes types{.info = graph.info()};
  if (!graph.typed()) return types;
  for (const NodeSet& set : graph.node_sets()) types.nodes.push_back(TypeOfSet(set, set.count));
  for (const EdgeSet& set : graph.edge_sets())
    types.edges.push_back({TypeOfSet(set, set.degrees.edges), set.src, set.dst, set.weighted});
  return types;
}

GraphTypes GraphTypes::Of(const Path& dataset) {
  const OwnResources own({.threads = 1}, {});
  return TypesOf(Graph(own.resources, dataset));
}

}  // namespace sluice
