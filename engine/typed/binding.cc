// Finds a run's types and fields in a data set, by their names.
#include <algorithm>

#include "engine/typed/encoders.h"

namespace sluice {
namespace {

[[noreturn]] void FailToBind(const Graph& graph, const std::string& difference) {
  Fail(ErrorKind::kInput,
       "{}: {}; import it with the schema of the data set that the run was trained on",
       graph.folder().string(), difference);
}

template <typename Set>
uint32_t SetToBind(const Graph& graph, std::span<const Set> sets, std::string_view kind,
                   const std::string& name) {
  const auto found = std::ranges::find(sets, name, &Set::name);
  if (found == sets.end()) {
    FailToBind(graph, fmt::format("has no {} type \"{}\", which the model reads", kind, name));
  }
  return found - sets.begin();
}

// The encoding whose cells are those of `encoding`. Pairs that differ only in how a run treats
// their cells can stand for one another.
ColumnEncoding StoredAs(ColumnEncoding encoding) {
  if (encoding == ColumnEncoding::kLog) return ColumnEncoding::kNumber;
  return encoding == ColumnEncoding::kHash ? ColumnEncoding::kCategory : encoding;
}

std::string KindOfColumn(ColumnEncoding encoding, uint32_t width) {
  if (encoding == ColumnEncoding::kVector) return fmt::format("a vector of {}", width);
  return fmt::format("encoded as {}", Name(encoding));
}

template <typename Set, typename Encoder>
BoundSet BindSet(const Graph& graph, std::span<const Set> sets, std::string_view kind,
                 const Encoder& encoder) {
  BoundSet bound{.set = SetToBind(graph, sets, kind, encoder.name)};
  const std::span<const Field> fields = sets[bound.set].fields;
  bound.cells = CellsOf(fields);
  for (const FieldEncoder& wanted : encoder.fields) {
    const auto found = std::ranges::find(fields, wanted.name, &Field::name);
    if (found == fields.end()) {
      FailToBind(graph, fmt::format("\"{}\" has no column \"{}\", which the model reads",
                                    encoder.name, wanted.name));
    }
    if (StoredAs(found->encoding) != StoredAs(wanted.encoding) || found->width != wanted.width) {
      FailToBind(graph,
                 fmt::format("the column \"{}\" of \"{}\" is {}, but the model's is {}",
                             wanted.name, encoder.name, KindOfColumn(found->encoding, found->width),
                             KindOfColumn(wanted.encoding, wanted.width)));
    }
    bound.first_cells.push_back(CellsOf({fields.begin(), found}));
  }
  return bound;
}

void RequireAlike(const Graph& graph, const std::string& type, std::string_view property,
                  bool in_graph, bool in_model) {
  if (in_graph == in_model) return;
  FailToBind(graph, fmt::format("\"{}\" has {}{}, but in the model it has {}", type,
                                in_graph ? "" : "no ", property, in_model ? "them" : "none"));
}

}  // namespace

NodeSetId Encoders::SeedsIn(const Graph& graph) const {
  return SetToBind(graph, graph.node_sets(), "node", seeds);
}

ModelOptions Encoders::SamplingOptions(const Graph& graph, ModelOptions options) const {
  // A type that was given a fan-out and never drawn need not be in this graph.
  std::erase_if(options.edge_fanouts, [&](const auto& entry) {
    return std::ranges::find(graph.edge_sets(), entry.first, &EdgeSet::name) ==
           graph.edge_sets().end();
  });
  for (const EdgeSet& set : graph.edge_sets()) {
    if (std::ranges::find(edges, set.name, &EdgeEncoder::name) != edges.end()) continue;
    options.edge_fanouts[set.name].assign(options.fanout.size(), 0);
  }
  return options;
}

Binding Bind(const Encoders& encoders, const Graph& graph) {
  Binding binding;
  for (const NodeEncoder& node : encoders.nodes) {
    binding.nodes.push_back(BindSet(graph, graph.node_sets(), "node", node));
    const NodeSet& set = graph.nodes(binding.nodes.back().set);
    RequireAlike(graph, node.name, "times", !set.time_column.empty(), node.timed);
  }
  for (const EdgeEncoder& edge : encoders.edges) {
    binding.edges.push_back(BindSet(graph, graph.edge_sets(), "edge", edge));
    const EdgeSet& set = graph.edges(binding.edges.back().set);
    const std::string& src = graph.nodes(set.src).name;
    const std::string& dst = graph.nodes(set.dst).name;
    if (src != edge.src || dst != edge.dst) {
      FailToBind(graph, fmt::format("\"{}\" leads from {} to {}, but in the model from {} to {}",
                                    edge.name, src, dst, edge.src, edge.dst));
    }
    RequireAlike(graph, edge.name, "times", set.timed, edge.timed);
    RequireAlike(graph, edge.name, "foreign keys", !set.key_column.empty(), edge.single);
    if (edge.weight) RequireAlike(graph, edge.name, "weights", set.weighted, true);
  }
  return binding;
}

}  // namespace sluice
