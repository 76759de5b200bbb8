#include "engine/batch/typed_codec.h"

#include <functional>

#include "engine/batch/wire_arrays.h"

namespace sluice {
namespace {

template <typename SomeBatch, typename Visit>
void VisitTypedArrays(SomeBatch& batch, const Visit& visit) {
  const auto each = [&](auto&... arrays) { (visit(arrays), ...); };
  each(batch.seeds.nodes, batch.seeds.rows, batch.seeds.labels, batch.seeds.times,
       batch.typed.unknown_seeds);
  for (auto& hop : batch.typed.hops) {
    for (auto& frontier : hop.frontiers) each(frontier.nodes, frontier.own_rows);
    for (auto& block : hop.blocks) {
      each(block.destinations, block.indptr, block.degrees, block.indices, block.ages,
           block.weights, block.cells);
    }
  }
  for (auto& input : batch.typed.inputs) each(input.nodes, input.cells, input.ages);
}

bool StrictlyAscend(const BatchArray<uint32_t>& values) {
  return std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
}

bool IsSoundTypedBlock(const TypedBlock& block, const EdgeSet& set, size_t frontier,
                       size_t sources) {
  const size_t lists = block.destinations.size();
  const size_t edges = block.indices.size();
  return lists > 0 && AllBelow(block.destinations, frontier) &&
         StrictlyAscend(block.destinations) && IsIndptr(block.indptr, lists, edges) &&
         StrictlyAscend(block.indptr) && (set.key_column.empty() || edges == lists) &&
         block.degrees.size() == lists && AllBelow(block.indices, sources) &&
         block.ages.size() == (set.timed ? edges : 0) &&
         block.weights.size() == (set.weighted ? edges : 0) &&
         block.cells.size() == edges * CellsOf(set.fields);
}

bool IsSoundTypedHop(const Graph& graph, const TypedSampling& sampling, const TypedBatch& batch,
                     size_t index) {
  const TypedHop& hop = batch.hops[index];
  const auto sources = [&](NodeSetId set) {
    return index + 1 < batch.hops.size() ? batch.hops[index + 1].frontiers[set].nodes.size()
                                         : batch.inputs[set].nodes.size();
  };
  for (NodeSetId set = 0; set < hop.frontiers.size(); ++set) {
    const Frontier& frontier = hop.frontiers[set];
    if (frontier.own_rows.size() != frontier.nodes.size() ||
        !AllBelow(frontier.own_rows, sources(set)) ||
        (!frontier.nodes.empty() && !sampling.Reaches(index, set))) {
      return false;
    }
  }
  return std::ranges::all_of(hop.blocks, [&](const TypedBlock& block) {
    const EdgeSet& set = graph.edges(block.set);
    return sampling.fanouts[index][block.set] != 0 &&
           IsSoundTypedBlock(block, set, hop.frontiers[set.dst].nodes.size(), sources(set.src));
  });
}

bool AreSoundExamples(const Graph& graph, const TaskTable& task, const Batch& batch) {
  const BatchSeeds& seeds = batch.seeds;
  const size_t rows = batch.typed.hops.front().frontiers[task.set].nodes.size();
  const size_t count = seeds.nodes.size();
  if (count == 0 || rows > count || seeds.times.size() != count || seeds.rows.size() != count ||
      !AllBelow(seeds.rows, rows) || seeds.labels.size() != rows * task.label_bytes() ||
      std::ranges::max(seeds.nodes) >= graph.nodes(task.set).count) {
    return false;
  }
  return task.info.label_kind != LabelKind::kClass ||
         std::ranges::max(std::span(reinterpret_cast<const uint32_t*>(seeds.labels.data()), rows)) <
             task.info.classes;
}

bool IsSoundTypedBatch(const Graph& graph, const BatchSpec& spec, const Batch& batch) {
  const TypedBatch& typed = batch.typed;
  bool sound = AreSoundExamples(graph, *spec.task, batch);
  for (size_t hop = 0; hop < typed.hops.size(); ++hop)
    sound &= IsSoundTypedHop(graph, *spec.typed, typed, hop);
  for (NodeSetId id = 0; id < typed.inputs.size(); ++id) {
    const NodeSet& set = graph.nodes(id);
    const TypedInput& input = typed.inputs[id];
    const size_t destinations = typed.hops.back().frontiers[id].nodes.size();
    sound &= input.cells.size() == input.nodes.size() * CellsOf(set.fields) &&
             input.ages.size() == (set.time_column.empty() ? 0 : destinations);
  }
  return sound;
}

}  // namespace

void WriteTypedBatch(const Batch& batch, Attachment& out) {
  WriteWord(out, batch.index);
  for (const TypedHop& hop : batch.typed.hops) {
    WriteWord(out, hop.blocks.size());
    for (const TypedBlock& block : hop.blocks) WriteWord(out, block.set);
  }
  VisitTypedArrays(batch, [&](const auto& array) { WriteArray(out, array); });
}

Batch ReadTypedBatch(const Graph& graph, const BatchSpec& spec, Attachment& in,
                     BufferManager& memory, uint64_t most_bytes) {
  Batch batch{.index = ReadWord(in), .seeds = {.set = spec.typed->seeds}};
  batch.typed.hops.resize(spec.typed->hops());
  batch.typed.inputs.resize(graph.node_sets().size());
  for (TypedHop& hop : batch.typed.hops) {
    hop.frontiers.resize(graph.node_sets().size());
    for (uint64_t left = ReadWord(in); left > 0; --left) {
      const uint64_t set = ReadWord(in);
      if (set >= graph.edge_sets().size() || (!hop.blocks.empty() && set <= hop.blocks.back().set))
        FailMalformedBatch();
      hop.blocks.emplace_back().set = set;
    }
  }
  VisitTypedArrays(batch, [&](auto& array) { ReadArray(in, memory, most_bytes, array); });
  if (!IsSoundTypedBatch(graph, spec, batch)) FailMalformedBatch();
  return batch;
}

}  // namespace sluice
