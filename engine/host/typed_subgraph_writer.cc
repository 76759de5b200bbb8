#include "engine/host/typed_subgraph_writer.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "engine/host/host_arrays.h"

namespace sluice {
namespace {

constexpr size_t kLeastMembersInTask = 2048;

// The cells in a stored row of that type.
uint64_t CellsOfType(const GraphTypes::Type& type) {
  uint64_t cells = 0;
  for (const GraphTypes::Column& column : type.columns)
    cells += column.encoding == ColumnEncoding::kText ? column.width / 2 : column.width;
  return cells;
}

// Deals a stored row's cells into that row of the features and the codes.
void WriteCells(const GraphTypes::Type& type, const uint32_t* cells, size_t row,
                const TypedSubgraph::Rows& out) {
  for (const GraphTypes::Column& column : type.columns) {
    if (!column.coded) {
      std::memcpy(&out.features.values[(row * type.feature_dim) + column.first], cells,
                  column.width * sizeof(float));
      cells += column.width;
      continue;
    }
    int64_t* codes = &out.codes.values[(row * type.code_dim) + column.first];
    for (const int64_t* const end = codes + column.width; codes < end; ++cells) {
      if (column.encoding == ColumnEncoding::kText) {
        *codes++ = *cells & 0xFFFF;
        *codes++ = *cells >> 16;
      } else {
        *codes++ = *cells;
      }
    }
  }
}

// The bytes of one batch's arrays, but for the features of its nodes.
uint64_t TypedHeapBytes(const GraphTypes& types, const InputList& list,
                        const TypedSubgraphBounds& bounds) {
  const auto words = [](const GraphTypes::Type& type) {
    return uint64_t{type.code_dim} + (type.timed ? 1 : 0);
  };
  const uint64_t per_hop = 256 + ((bounds.fanouts.size() + 1) * sizeof(int64_t));
  uint64_t bytes = InputsFootprint(list) + ((types.nodes.size() + types.edges.size()) * per_hop);
  for (size_t set = 0; set < types.nodes.size(); ++set) {
    bytes += ChargeFor<int64_t>(bounds.nodes[set] *
                                (words(types.nodes[set]) + (list.disjoint() ? 2 : 1)));
  }
  for (size_t set = 0; set < types.edges.size(); ++set) {
    const GraphTypes::Edges& type = types.edges[set];
    bytes +=
        ChargeFor<int64_t>(bounds.edges[set] * (words(type) + (list.options.edge_ids ? 3 : 2))) +
        ChargeFor<float>(bounds.edges[set] * (type.feature_dim + (type.weighted ? 1 : 0)));
  }
  const uint64_t label_floats = list.task == nullptr ? 0 : std::max(list.task->info.classes, 2U);
  const bool one_class = list.task != nullptr && list.task->info.label_kind == LabelKind::kClass;
  return bytes + ChargeFor<float>(list.batch_size() * (one_class ? 2 : label_floats));
}

}  // namespace

uint64_t TypedSubgraphWriter::Footprint(const GraphTypes& types, const InputList& list,
                                        const TypedSubgraphBounds& bounds) {
  uint64_t bytes = TypedHeapBytes(types, list, bounds);
  for (size_t set = 0; set < types.nodes.size(); ++set)
    bytes += BufferRing<float>::Footprint(bounds.nodes[set] * types.nodes[set].feature_dim, 1);
  return bytes;
}

TypedSubgraphWriter::TypedSubgraphWriter(const Resources& resources, const GraphTypes& types,
                                         const InputList& list, const TypedSubgraphBounds& bounds,
                                         const InputLabels& labels, size_t depth)
    : pool_(resources.pool),
      types_(types),
      list_(list),
      labels_(labels),
      depth_(depth),
      features_(types.nodes.size()),
      heap_(resources.memory.Reserve(depth * TypedHeapBytes(types, list, bounds), "a batch")) {
  for (size_t set = 0; set < features_.size(); ++set) {
    features_[set].Reserve(resources.memory, bounds.nodes[set] * types.nodes[set].feature_dim,
                           depth);
  }
}

TypedSubgraph TypedSubgraphWriter::Write(const TypedSample& sample, const TypedBatch& rows) {
  const InputSeeds& seeds = sample.seeds;
  TypedSubgraph out{.nodes = std::vector<TypedSubgraph::Nodes>(types_.nodes.size()),
                    .edges = std::vector<TypedSubgraph::Edges>(types_.edges.size()),
                    .inputs = WriteInputs(list_, seeds.inputs.span(), seeds.times.span(),
                                          sample.seed_places.span())};
  pool_.ParallelFor(out.nodes.size() + out.edges.size(), [&](size_t task, int) {
    if (task < out.nodes.size()) {
      out.nodes[task] = WriteNodes(sample, rows, task);
    } else {
      out.edges[task - out.nodes.size()] = WriteEdges(sample, task - out.nodes.size());
    }
  });
  if (labels_.task() != nullptr) WriteLabels(seeds, out);
  return out;
}

TypedSubgraph::Nodes TypedSubgraphWriter::WriteNodes(const TypedSample& sample,
                                                     const TypedBatch& rows, NodeSetId set) {
  const GraphTypes::Type& type = types_.nodes[set];
  const TypedSample::Nodes& nodes = sample.nodes[set];
  const size_t count = nodes.keys.size();
  TypedSubgraph::Nodes out{{.ids = NewSharedArray<int64_t>(count),
                            .features = features_[set].Take(count * type.feature_dim),
                            .codes = NewSharedArray<int64_t>(count * type.code_dim),
                            .times = NewSharedArray<int64_t>(type.timed ? count : 0),
                            .per_hop = nodes.per_hop},
                           NewSharedArray<int64_t>(list_.disjoint() ? count : 0)};
  const uint64_t width = CellsOfType(type);
  const uint32_t* const own_rows = rows.hops.front().frontiers[set].own_rows.data();
  pool_.ParallelRanges(count, pool_.PiecesFor(1), kLeastMembersInTask, [&](Range some) {
    for (size_t i = some.begin; i < some.end; ++i) {
      const WideKey key = nodes.keys[i];
      const size_t place = MemberKey::Index(key);
      out.ids.values[place] = static_cast<int64_t>(MemberKey::Node(key));
      if (type.timed) out.times.values[place] = nodes.times[i];
      if (list_.disjoint()) out.inputs.values[place] = sample.tree_inputs[MemberKey::Tree(key)];
      WriteCells(type, rows.inputs[set].cells.data() + (own_rows[i] * width), place, out);
    }
  });
  return out;
}

TypedSubgraph::Edges TypedSubgraphWriter::WriteEdges(const TypedSample& sample,
                                                     EdgeSetId set) const {
  const GraphTypes::Edges& type = types_.edges[set];
  const bool ids = list_.options.edge_ids;
  std::vector<int64_t> per_hop(list_.options.fanout.size());
  size_t count = 0;
  for (const TypedSample::Edges& drawn : sample.edges) {
    if (drawn.set != set) continue;
    per_hop[drawn.hop] = static_cast<int64_t>(drawn.kept);
    count += drawn.kept;
  }
  TypedSubgraph::Edges out{{.ids = NewSharedArray<int64_t>(ids ? count : 0),
                            .features = NewSharedArray<float>(count * type.feature_dim),
                            .codes = NewSharedArray<int64_t>(count * type.code_dim),
                            .times = NewSharedArray<int64_t>(type.timed ? count : 0),
                            .per_hop = std::move(per_hop)},
                           NewSharedArray<int64_t>(2 * count),
                           NewSharedArray<float>(type.weighted ? count : 0)};
  const uint64_t width = CellsOfType(type);
  size_t row = 0;
  for (const TypedSample::Edges& drawn : sample.edges) {
    for (size_t i = 0; drawn.set == set && i < drawn.sources.size(); ++i) {
      if (drawn.sources[i] == TypedSample::kDropped) continue;
      out.ends.values[row] = drawn.sources[i];
      out.ends.values[count + row] = drawn.destinations[i];
      if (ids) out.ids.values[row] = static_cast<int64_t>(drawn.positions[i]);
      if (type.timed) out.times.values[row] = drawn.times[i];
      if (type.weighted) out.weights.values[row] = drawn.weights[i];
      WriteCells(type, drawn.cells.data() + (i * width), row++, out);
    }
  }
  return out;
}

void TypedSubgraphWriter::WriteLabels(const InputSeeds& seeds, TypedSubgraph& out) const {
  const TaskInfo& task = labels_.task()->info;
  const size_t count = seeds.inputs.size();
  const bool one_class = task.label_kind == LabelKind::kClass;
  out.classes = NewSharedArray<int64_t>(one_class ? count : 0);
  out.targets = NewSharedArray<float>(one_class ? 0 : count * task.classes);
  std::ranges::fill(out.classes.values, kUnlabelled);
  std::ranges::fill(out.targets.values, std::numeric_limits<float>::quiet_NaN());
  for (size_t i = 0; i < count; ++i) {
    if (const std::span<const std::byte> label = labels_.Of(seeds, i); !label.empty())
      WriteLabel(task.label_kind, task.classes, label, i, out.classes.values, out.targets.values);
  }
}

}  // namespace sluice
