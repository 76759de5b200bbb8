#include "engine/sample/source_rows.h"

#include <algorithm>
#include <type_traits>

#include "engine/batch/typed_spec.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr std::string_view kSourcesName = "a batch's nodes";

// Calls visit(array) for each of a hop's arrays that hold rows of the sources in one node set.
template <typename Visit>
void ForEachSourceArray(const Graph& graph, TypedHop& hop, NodeSetId set, const Visit& visit) {
  visit(hop.frontiers[set].own_rows.span());
  for (TypedBlock& block : hop.blocks) {
    if (graph.edges(block.set).src == set) visit(block.indices.span());
  }
}

// The *uses* of one node set in one hop: its destinations, and then the edges that come from it.
class SourceUses {
 public:
  // Sorts the uses by node. If `timed`, those of one node are sorted by time.
  SourceUses(BufferManager& memory, const Graph& graph, IndexedRows words, DrawnHop& drawn,
             NodeSetId set, bool timed)
      : words_(words) {
    TypedHop& hop = drawn.hop();
    Frontier& frontier = hop.frontiers[set];
    frontier.own_rows = memory.AllocateArray<uint32_t>(frontier.nodes.size(), kSourcesName);
    size_t count = 0;
    ForEachSourceArray(graph, hop, set, [&](std::span<uint32_t> rows) { count += rows.size(); });
    uses_ = memory.AllocateArray<uint64_t>(count, kSourcesName);
    times_ = memory.AllocateArray<Time>(timed ? count : 0, kSourcesName);

    size_t first = 0;
    for (; first < frontier.nodes.size(); ++first) {
      uses_[first] = words.Pack(frontier.nodes[first].node, first);
      if (timed) times_[first] = frontier.nodes[first].time;
    }
    for (size_t i = 0; i < hop.blocks.size(); ++i) {
      const TypedBlock& block = hop.blocks[i];
      if (graph.edges(block.set).src != set) continue;
      const TimedNode* destinations = hop.frontiers[graph.edges(block.set).dst].nodes.data();
      const size_t edges = block.indices.size();
      for (size_t j = 0; j < edges; ++j) uses_[first + j] = drawn.sources[i][j] + first;
      for (size_t j = 0; timed && j < edges; ++j)
        times_[first + j] = destinations[block.indices[j]].time;
      drawn.sources[i] = {};
      first += edges;
    }
    SortKeys(uses_.span());
    if (timed) SortEachNodeByTime();
  }

  // Returns the distinct sources, ascending, and writes the row of each use among them. Source is
  // TimedNode if the uses are timed, and otherwise NodeId.
  template <typename Source>
  Array<Source> Number(BufferManager& memory, std::span<uint32_t> rows) const {
    if (rows.empty()) return {};
    uint32_t row = 0;
    Source last = SourceOf<Source>(uses_[0]);
    for (const uint64_t use : uses_) {
      const Source source = SourceOf<Source>(use);
      row += source == last ? 0 : 1;
      rows[words_.Index(use)] = row;
      last = source;
    }
    auto sources = memory.AllocateArray<Source>(uint64_t{row} + 1, kSourcesName);
    for (const uint64_t use : uses_) sources[rows[words_.Index(use)]] = SourceOf<Source>(use);
    return sources;
  }

  size_t size() const { return uses_.size(); }

 private:
  Time TimeOf(uint64_t use) const { return times_[words_.Index(use)]; }

  template <typename Source>
  Source SourceOf(uint64_t use) const {
    if constexpr (std::is_same_v<Source, TimedNode>) {
      return {words_.Row(use), TimeOf(use)};
    } else {
      return words_.Row(use);
    }
  }

  void SortEachNodeByTime() {
    const auto time = [&](uint64_t use) { return TimeOf(use); };
    for (uint64_t* first = uses_.begin(); first != uses_.end();) {
      const std::span<uint64_t> some(first, std::find_if(first + 1, uses_.end(), [&](uint64_t use) {
                                       return words_.Row(use) != words_.Row(*first);
                                     }));
      if (!std::ranges::is_sorted(some, {}, time)) std::ranges::sort(some, {}, time);
      first += some.size();
    }
  }

  IndexedRows words_;
  Array<uint64_t> uses_;  // For each use, a word of its node and its index.
  Array<Time> times_;     // The time of each use, by index.
};

template <typename Source>
Array<Source> NumberOneSet(BufferManager& memory, const Graph& graph, IndexedRows words,
                           DrawnHop& drawn, NodeSetId set) {
  const SourceUses uses(memory, graph, words, drawn, set, std::is_same_v<Source, TimedNode>);
  const auto rows = memory.AllocateArray<uint32_t>(uses.size(), kSourcesName);
  Array<Source> sources = uses.Number<Source>(memory, rows.span());
  const uint32_t* next = rows.data();
  ForEachSourceArray(graph, drawn.hop(), set, [&](std::span<uint32_t> some) {
    std::copy_n(next, some.size(), some.begin());
    next += some.size();
  });
  return sources;
}

// The last hop's sources in a node set that has changes.
struct VersionedSources {
  Array<TimedNode> nodes;
  Array<uint64_t> versions;  // As in a TypedInput.
  Array<uint64_t> ends;      // How many of one segment's changes sort before or with each node.
};

// Gives each node its last change in `changes` that is known at its time, if it has one. Versions
// there count on from `first`.
void FindVersions(Scanner& scanner, const Changes& changes, uint64_t first,
                  std::span<VersionedSources> all) {
  const Column& keys = changes.keys;
  SearchValues<TimedNode>(scanner, keys, all.size(), [&](size_t b) {
    return RowSearches{
        Range{0, all[b].nodes.size()}, [rows = keys.rows](uint64_t) { return Range{0, rows}; },
        [nodes = all[b].nodes.data()](uint64_t i, const TimedNode& key) { return key <= nodes[i]; },
        [ends = all[b].ends.data()](uint64_t i, uint64_t end, const TimedNode* /*key*/) {
          ends[i] = end;
        }};
  });
  GatherValues<TimedNode>(scanner, keys, all.size(), [&](size_t b) {
    const VersionedSources* const one = &all[b];
    if (!std::ranges::is_sorted(one->ends)) FailOutOfRange(keys);
    return RowReads{ItemsWithin(one->ends, {1, UINT64_MAX}),
                    [one](uint64_t i) { return one->ends[i] - 1; },
                    [one, first](uint64_t i, const TimedNode& key) {
                      if (key.node == one->nodes[i].node) one->versions[i] = first + one->ends[i];
                    }};
  });
}

// Gives the sources that have the same node and version one row.
void MergeVersions(BufferManager& memory, const Graph& graph, const VersionedSources& sources,
                   const DrawnHop& drawn, NodeSetId set) {
  const size_t count = sources.nodes.size();
  const Array<uint64_t>& rows = sources.ends;
  uint64_t distinct = 0;
  for (size_t i = 0; i < count; ++i) {
    if (i == 0 || sources.nodes[i].node != sources.nodes[i - 1].node ||
        sources.versions[i] != sources.versions[i - 1])
      ++distinct;
    rows[i] = distinct - 1;
  }
  TypedInput& input = drawn.batch->typed.inputs[set];
  input.nodes = memory.AllocateArray<NodeId>(distinct, kSourcesName);
  input.versions = memory.AllocateArray<uint64_t>(distinct, kSourcesName);
  for (size_t i = 0; i < count; ++i) {
    input.nodes[rows[i]] = sources.nodes[i].node;
    input.versions[rows[i]] = sources.versions[i];
  }
  ForEachSourceArray(graph, drawn.hop(), set, [&](std::span<uint32_t> some) {
    for (uint32_t& row : some) row = rows[row];
  });
}

void NumberVersions(Scanner& scanner, const Graph& graph, IndexedRows words,
                    std::span<DrawnHop> hops, NodeSetId set) {
  BufferManager& memory = scanner.resources().memory;
  ThreadPool& pool = scanner.resources().pool;
  std::vector<VersionedSources> all(hops.size());
  pool.ParallelFor(hops.size(), [&](size_t b, int) {
    all[b].nodes = NumberOneSet<TimedNode>(memory, graph, words, hops[b], set);
    all[b].versions = memory.AllocateArray<uint64_t>(all[b].nodes.size(), kSourcesName);
    all[b].ends = memory.AllocateArray<uint64_t>(all[b].nodes.size(), kSourcesName);
    std::ranges::fill(all[b].versions, 0);
  });
  uint64_t first = 0;
  for (const NodeSegment& segment : graph.nodes(set).segments) {
    if (segment.changes.keys.rows > 0) FindVersions(scanner, segment.changes, first, all);
    first += segment.changes.keys.rows;
  }
  pool.ParallelFor(hops.size(),
                   [&](size_t b, int) { MergeVersions(memory, graph, all[b], hops[b], set); });
}

}  // namespace

void NumberSources(Scanner& scanner, const Graph& graph, IndexedRows words,
                   std::span<DrawnHop> hops) {
  if (hops.empty()) return;
  BufferManager& memory = scanner.resources().memory;
  const size_t next = hops.front().index + 1;
  const bool last = next == hops.front().batch->typed.hops.size();
  const auto versioned = [&](NodeSetId set) { return last && ChangeCount(graph.nodes(set)) > 0; };
  scanner.resources().pool.ParallelFor(hops.size(), [&](size_t b, int) {
    TypedBatch& batch = hops[b].batch->typed;
    for (NodeSetId set = 0; set < graph.node_sets().size(); ++set) {
      if (!last) {
        batch.hops[next].frontiers[set].nodes =
            NumberOneSet<TimedNode>(memory, graph, words, hops[b], set);
      } else if (!versioned(set)) {
        batch.inputs[set].nodes = NumberOneSet<NodeId>(memory, graph, words, hops[b], set);
      }
    }
  });
  for (NodeSetId set = 0; set < graph.node_sets().size(); ++set) {
    if (versioned(set)) NumberVersions(scanner, graph, words, hops, set);
  }
}

}  // namespace sluice
