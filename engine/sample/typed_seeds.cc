#include "engine/sample/typed_seeds.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "engine/sample/seeds.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

// Turns the entries of the list in seeds.nodes into seeds. `examples` has their rows of the file of
// seeds, if there is one.
void SeedsFromEntries(BufferManager& memory, const BatchSpec& spec, const Buffer& examples,
                      uint64_t node_count, BatchSeeds& seeds) {
  const size_t count = seeds.nodes.size();
  seeds.set = spec.typed->seeds;
  seeds.times = memory.AllocateArray<Time>(count, "seeds");
  for (size_t i = 0; i < count; ++i) {
    TimedNode seed{.node = seeds.nodes[i]};
    if (spec.seeds != nullptr) {
      std::memcpy(&seed, examples.data() + (examples.size() / count * i), sizeof(seed));
      if (seed.node >= node_count) FailOutOfRange(*spec.seeds);
    } else if (!spec.listed_at.empty()) {
      seed = spec.listed_at[seeds.nodes[i]];
    }
    if (seed.node >= node_count)
      Fail(ErrorKind::kUsage, "node {} is not among the {} of its type", seed.node, node_count);
    seeds.nodes[i] = seed.node;
    seeds.times[i] = spec.at.value_or(seed.time);
  }
}

// Makes the distinct seeds the first frontier, and sets seeds.rows.
void StartTypedFrontier(BufferManager& memory, Batch& batch) {
  BatchSeeds& seeds = batch.seeds;
  const auto seed = [&](size_t i) { return TimedNode{seeds.nodes[i], seeds.times[i]}; };
  BatchArray<TimedNode>& frontier = batch.typed.hops.front().frontiers[seeds.set].nodes;
  frontier = memory.AllocateArray<TimedNode>(seeds.nodes.size(), "seeds");
  for (size_t i = 0; i < frontier.size(); ++i) frontier[i] = seed(i);
  std::ranges::sort(frontier);
  frontier.Truncate(std::unique(frontier.begin(), frontier.end()) - frontier.begin());
  seeds.rows = memory.AllocateArray<uint32_t>(seeds.nodes.size(), "seeds");
  for (size_t i = 0; i < seeds.rows.size(); ++i)
    seeds.rows[i] = std::ranges::lower_bound(frontier, seed(i)) - frontier.begin();
}

void CopyExampleLabels(BufferManager& memory, const BatchSpec& spec, const Buffer& examples,
                       Batch& batch) {
  const TaskTable& task = *spec.task;
  BatchSeeds& seeds = batch.seeds;
  const uint64_t bytes = task.label_bytes();
  seeds.labels = memory.AllocateArray<std::byte>(
      batch.typed.hops.front().frontiers[seeds.set].nodes.size() * bytes, "labels");
  for (size_t i = 0; i < seeds.rows.size(); ++i) {
    const std::byte* label = examples.data() + (i * task.example_bytes()) + sizeof(TimedNode);
    std::memcpy(&seeds.labels[seeds.rows[i] * bytes], label, bytes);
    if (task.info.label_kind == LabelKind::kClass &&
        *reinterpret_cast<const uint32_t*>(label) >= task.info.classes)
      FailOutOfRange(*spec.seeds);
  }
}

void FindUnknownSeeds(Scanner& scanner, const NodeSet& set, Time new_time,
                      std::span<Batch> batches) {
  BufferManager& memory = scanner.resources().memory;
  const auto seeds_of = [&](size_t b) {
    const Batch& batch = batches[b];
    const bool timed =
        std::ranges::any_of(batch.seeds.times, [](Time t) { return t < kEndOfTime; });
    return timed ? batch.typed.hops.front().frontiers[batch.seeds.set].nodes.span()
                 : std::span<TimedNode>();
  };
  std::vector<Array<bool>> unknown(batches.size());
  for (size_t b = 0; b < batches.size(); ++b)
    unknown[b] = memory.AllocateArray<bool>(seeds_of(b).size(), "seeds");
  GatherNodeTimes(scanner, set, new_time, batches.size(), seeds_of, [&](size_t b) {
    return [seeds = seeds_of(b), flags = unknown[b].data()](uint64_t i, Time time) {
      flags[i] = time > seeds[i].time;
    };
  });
  for (size_t b = 0; b < batches.size(); ++b) {
    const std::span<const TimedNode> seeds = seeds_of(b);
    BatchArray<TimedNode>& kept = batches[b].typed.unknown_seeds;
    kept = memory.AllocateArray<TimedNode>(std::ranges::count(unknown[b], true), "seeds");
    for (size_t i = 0, count = 0; i < seeds.size(); ++i) {
      if (unknown[b][i]) kept[count++] = seeds[i];
    }
  }
}

std::vector<Batch> EmptyTypedBatches(const Graph& graph, size_t hops,
                                     std::span<const uint64_t> indices) {
  std::vector<Batch> batches(indices.size());
  for (size_t i = 0; i < batches.size(); ++i) {
    batches[i].index = indices[i];
    TypedBatch& typed = batches[i].typed;
    typed.hops.resize(hops);
    typed.inputs.resize(graph.node_sets().size());
    for (TypedHop& hop : typed.hops) {
      hop.frontiers.resize(graph.node_sets().size());
      hop.blocks.reserve(graph.edge_sets().size());
    }
  }
  return batches;
}

}  // namespace

std::vector<Batch> StartTypedBatches(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
                                     const AppendedRow* new_row,
                                     std::span<const uint64_t> indices) {
  std::vector<Batch> batches = EmptyTypedBatches(graph, spec.typed->hops(), indices);
  BufferManager& memory = scanner.resources().memory;
  BatchSpec entries = spec;
  entries.seeds = nullptr;
  ChooseSeeds(scanner, graph, entries, batches);

  std::vector<Buffer> examples(batches.size());
  if (spec.seeds != nullptr) {
    const uint64_t bytes = spec.task == nullptr ? sizeof(TimedNode) : spec.task->example_bytes();
    std::vector<RowList> lists;
    for (size_t b = 0; b < batches.size(); ++b) {
      examples[b] = memory.Allocate(batches[b].seeds.nodes.size() * bytes, "seeds");
      lists.push_back({batches[b].seeds.nodes.span(), examples[b].data()});
    }
    GatherRows(scanner, *spec.seeds, bytes, bytes, lists);
  }
  const NodeSet& set = graph.nodes(spec.typed->seeds);
  scanner.resources().pool.ParallelFor(batches.size(), [&](size_t b, int) {
    SeedsFromEntries(memory, spec, examples[b], set.count + (new_row == nullptr ? 0 : 1),
                     batches[b].seeds);
    StartTypedFrontier(memory, batches[b]);
    if (spec.labels) CopyExampleLabels(memory, spec, examples[b], batches[b]);
    examples[b] = {};
  });
  if (!set.time_column.empty())
    FindUnknownSeeds(scanner, set, new_row == nullptr ? kAlways : new_row->time, batches);
  return batches;
}

bool HasSeveralTimes(const BatchSeeds& seeds) {
  return std::ranges::adjacent_find(seeds.times, std::not_equal_to()) != seeds.times.end();
}

}  // namespace sluice
