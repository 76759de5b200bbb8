#include "engine/host/subgraph_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/host/host_arrays.h"
#include "storage/format/float_codec.h"

namespace sluice {
namespace {

constexpr size_t kTaskNodes = 4096;
constexpr size_t kNodesAhead = 8;

// The number of values in each array of a Subgraph.
struct ArraySizes {
  ArraySizes(const DatasetInfo& info, const InputList& list, uint64_t node_count,
             uint64_t edge_count)
      : nodes(node_count),
        edges(2 * edge_count),
        features(nodes * info.feature_dim),
        classes(info.label_kind == LabelKind::kClass ? nodes : 0),
        targets(info.label_kind == LabelKind::kClass ? 0 : nodes * info.classes),
        weights(info.weighted ? edge_count : 0),
        relations(info.relations > 0 ? edge_count : 0),
        ids(list.options.edge_ids ? edge_count : 0) {}

  uint64_t nodes, edges, features, classes, targets, weights, relations, ids;
};

uint64_t EdgesOf(const Batch& batch) {
  uint64_t count = 0;
  for (const auto& hop : batch.hops) count += hop.front().indices.size();
  return count;
}

void AddNodeTasks(Range keys, std::vector<Range>& tasks) {
  for (uint64_t first = keys.begin; first < keys.end; first += kTaskNodes)
    tasks.push_back({first, std::min(first + kTaskNodes, keys.end)});
}

void WriteEdges(const Batch& batch, Subgraph& out) {
  int64_t* sources = out.edges.values.data();
  int64_t* destinations = sources + (out.edges.values.size() / 2);
  float* weights = out.edge_weights.values.data();
  int64_t* relations = out.edge_relations.values.data();
  int64_t* ids = out.edge_ids.values.data();
  int64_t unexpanded = std::ssize(batch.input().keys);
  for (const auto& hop : batch.hops) {
    const Block& block = hop.front();
    sources = std::ranges::copy(block.indices, sources).out;
    for (size_t d = 0; d < block.own_rows.size(); ++d)
      destinations =
          std::fill_n(destinations, block.indptr[d + 1] - block.indptr[d], block.own_rows[d]);
    weights = std::ranges::copy(block.edge_weights, weights).out;
    relations = std::ranges::copy(block.edge_relations, relations).out;
    ids = std::ranges::copy(block.edge_positions, ids).out;
    out.edges_per_hop.push_back(std::ssize(block.indices));
    unexpanded -= out.nodes_per_hop.emplace_back(std::ssize(block.own_rows));
  }
  out.nodes_per_hop.push_back(unexpanded);
}

}  // namespace

uint64_t SubgraphWriter::Footprint(const DatasetInfo& info, const InputList& list,
                                   const SubgraphBounds& bounds) {
  const ArraySizes most(info, list, bounds.most_nodes(), bounds.most_edges());
  return ChargeFor<int64_t>(most.nodes) + ChargeFor<int64_t>(most.edges) +
         ChargeFor<float>(most.features) + ChargeFor<int64_t>(most.classes) +
         ChargeFor<float>(most.targets) + ChargeFor<float>(most.weights) +
         ChargeFor<int64_t>(most.relations) + ChargeFor<int64_t>(most.ids);
}

void SubgraphWriter::Reserve(PooledSource& source) {
  uint64_t nodes = 0;
  uint64_t edges = 0;
  for (const Batch& batch : source.waiting()) {
    nodes = std::max(nodes, batch.input().keys.size());
    edges = std::max(edges, EdgesOf(batch));
  }
  if (nodes <= nodes_.count() && 2 * edges <= edges_.count()) return;
  source.DropScan();
  const ArraySizes sizes(info_, list_, std::min(nodes + (nodes / 16), bounds_.most_nodes()),
                         std::min(edges + (edges / 16), bounds_.most_edges()));
  BufferManager& memory = resources_.memory;
  nodes_.Reserve(memory, sizes.nodes, depth_);
  edges_.Reserve(memory, sizes.edges, depth_);
  features_.Reserve(memory, sizes.features, depth_);
  classes_.Reserve(memory, sizes.classes, depth_);
  targets_.Reserve(memory, sizes.targets, depth_);
  edge_weights_.Reserve(memory, sizes.weights, depth_);
  edge_relations_.Reserve(memory, sizes.relations, depth_);
  edge_ids_.Reserve(memory, sizes.ids, depth_);
}

Subgraph SubgraphWriter::Write(PooledSource& source, const InputOrder& order) {
  const Batch& batch = source.waiting().front();
  const std::span<const uint64_t> keys = batch.input().keys.span();
  const ArraySizes sizes(info_, list_, keys.size(), EdgesOf(batch));
  std::vector<uint64_t> inputs(order.SizeOf(batch.index));
  order.InputsOf(batch.index, inputs);
  Subgraph out{.nodes = nodes_.Take(sizes.nodes),
               .edges = edges_.Take(sizes.edges),
               .features = features_.Take(sizes.features),
               .classes = classes_.Take(sizes.classes),
               .targets = targets_.Take(sizes.targets),
               .edge_weights = edge_weights_.Take(sizes.weights),
               .edge_relations = edge_relations_.Take(sizes.relations),
               .edge_ids = edge_ids_.Take(sizes.ids),
               .inputs = WriteInputs(list_, inputs, {}, batch.seeds.rows.span())};
  std::vector<Range> there;
  std::vector<Range> unread;
  uint64_t next = 0;
  for (const Range some : source.unread()) {
    AddNodeTasks({std::exchange(next, some.end), some.begin}, there);
    AddNodeTasks(some, unread);
  }
  AddNodeTasks({next, keys.size()}, there);
  resources_.pool.ParallelFor(1 + there.size(), [&](size_t task, int) {
    task == 0 ? WriteEdges(batch, out) : WriteNodes(source, there[task - 1], out);
  });
  source.Await();
  resources_.pool.ParallelFor(unread.size(),
                              [&](size_t task, int) { WriteNodes(source, unread[task], out); });
  return out;
}

void SubgraphWriter::WriteNodes(const PooledSource& source, Range keys, const Subgraph& out) const {
  const uint64_t* const all = source.waiting().front().input().keys.data();
  const int shift = bounds_.shift();
  const size_t dim = info_.feature_dim;
  const RowPool& pool = source.pool();
  for (size_t i = keys.begin; i < keys.end; ++i) {
    const NodeId node = all[i] >> shift;
    const size_t place = all[i] - (node << shift);
    const size_t slot = source.SlotOf(i);
    pool.Prefetch(source.SlotOf(std::min(i + kNodesAhead, keys.end - 1)));
    out.nodes.values[place] = static_cast<int64_t>(node);
    DecodeFloats(pool.features(slot), info_.feature_type,
                 out.features.values.subspan(place * dim, dim));
    if (info_.label_kind == LabelKind::kNone) continue;
    WriteLabel(info_.label_kind, info_.classes, pool.labels(slot), place, out.classes.values,
               out.targets.values);
  }
}

}  // namespace sluice
