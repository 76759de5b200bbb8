#include "engine/sample/typed_footprint.h"

#include <algorithm>
#include <vector>

#include "engine/sample/past_edges.h"

namespace sluice {
namespace {

uint64_t InputRowsCharge(const NodeSet& set, uint64_t rows, uint64_t destinations) {
  return ChargeFor<uint32_t>(rows * CellsOf(set.fields)) +
         ChargeFor<float>(set.time_column.empty() ? 0 : destinations);
}

uint64_t TypedBlockCharge(const EdgeSet& set, TypedBounds::Edges drawn) {
  const uint64_t per_edge = 1 + (set.timed ? 1 : 0) + (set.weighted ? 1 : 0);
  return (2 * ChargeFor<uint32_t>(drawn.destinations)) +
         ChargeFor<uint32_t>(drawn.destinations + 1) +
         (per_edge * ChargeFor<uint32_t>(drawn.edges)) +
         ChargeFor<uint32_t>(drawn.edges * CellsOf(set.fields));
}

struct TypedHopCharge {
  TypedHopCharge(const Graph& graph, const TypedSampling& sampling, const TypedBounds& bounds,
                 size_t hop) {
    const std::vector<uint64_t>& frontiers = bounds.rows[hop];
    std::vector<uint64_t> uses = frontiers;
    uint64_t words = 0;
    uint64_t one_set = 0;  // What is held for only one edge set or node set at a time.
    for (EdgeSetId id = 0; id < graph.edge_sets().size(); ++id) {
      const EdgeSet& set = graph.edges(id);
      const uint64_t frontier = frontiers[set.dst];
      if (sampling.fanouts[hop][id] == 0 || frontier == 0) continue;
      const auto drawn =
          IsSingle(set) ? TypedBounds::Edges{frontier, frontier} : bounds.blocks[hop][id];
      kept += TypedBlockCharge(set, drawn);
      words += ChargeFor<uint64_t>(drawn.edges);
      uses[set.src] += drawn.edges;
      if (IsSingle(set)) continue;
      one_set = std::max(one_set, ChargeFor<uint64_t>(frontier) +
                                      (set.segments.size() * ChargeFor<PastEdges::Run>(frontier)));
    }
    const bool last = hop + 1 == sampling.hops();
    for (NodeSetId id = 0; id < uses.size(); ++id) {
      const uint64_t sources = bounds.rows[hop + 1][id];
      const bool versioned = last && ChangeCount(graph.nodes(id)) > 0;
      kept += ChargeFor<uint32_t>(frontiers[id]) +
              (last ? (versioned ? 2 : 1) * ChargeFor<uint64_t>(sources)
                    : ChargeFor<TimedNode>(sources));
      if (versioned) {
        one_set =
            std::max(one_set, ChargeFor<TimedNode>(uses[id]) + (2 * ChargeFor<uint64_t>(uses[id])));
      }
      scratch = std::max(scratch, ((last && !versioned ? 1 : 2) * ChargeFor<uint64_t>(uses[id])) +
                                      ChargeFor<uint32_t>(uses[id]));
    }
    peak = kept + words + one_set;
  }

  uint64_t kept = 0;
  uint64_t peak = 0;
  uint64_t scratch = 0;
};

}  // namespace

TypedFootprint::TypedFootprint(const Graph& graph, const TypedSampling& sampling,
                               const TypedBounds& bounds, uint64_t label_bytes) {
  const size_t hops = sampling.hops();
  const uint64_t seeds = bounds.rows.front()[sampling.seeds];
  const bool may_be_unknown = !graph.nodes(sampling.seeds).time_column.empty();
  inner = Batch::BookkeepingBytes(0) +
          TypedBatch::BookkeepingBytes(hops, graph.node_sets().size(), graph.edge_sets().size()) +
          (2 * ChargeFor<uint64_t>(seeds)) + ChargeFor<uint32_t>(seeds) +
          BufferManager::Charge(seeds * label_bytes) +
          ((may_be_unknown ? 2 : 1) * ChargeFor<TimedNode>(seeds));
  // A task's examples are read whole, even if their labels are not wanted.
  uint64_t example_bytes = sizeof(TimedNode);
  for (const TaskTable& task : graph.tasks()) {
    if (task.set == sampling.seeds) example_bytes = std::max(example_bytes, task.example_bytes());
  }
  inner_peak = seeds_peak = inner + BufferManager::Charge(seeds * example_bytes);
  for (size_t hop = 0; hop + 1 < hops; ++hop) {
    const TypedHopCharge charge(graph, sampling, bounds, hop);
    inner_peak = std::max(inner_peak, inner + charge.peak);
    inner_scratch = std::max(inner_scratch, charge.scratch);
    inner += charge.kept;
  }
  const TypedHopCharge charge(graph, sampling, bounds, hops - 1);
  last_hop = charge.kept;
  last_hop_peak = charge.peak;
  last_hop_scratch = charge.scratch;
  for (NodeSetId set = 0; set < graph.node_sets().size(); ++set)
    rows += InputRowsCharge(graph.nodes(set), bounds.rows[hops][set], bounds.rows[hops - 1][set]);
}

uint64_t TypedRowsCharge(const Graph& graph, const TypedBatch& batch) {
  uint64_t bytes = 0;
  for (NodeSetId set = 0; set < batch.inputs.size(); ++set) {
    bytes += InputRowsCharge(graph.nodes(set), batch.inputs[set].nodes.size(),
                             batch.hops.back().frontiers[set].nodes.size());
  }
  return bytes;
}

}  // namespace sluice
