#include "engine/sample/device_source_rows.h"

#include <vector>

namespace sluice {
namespace {

// Some of a node set's uses: its destinations, or the edges of one block.
struct SomeUses {
  portable::TimedList list;
  size_t most = 0;                        // The bound of `list`.
  DeviceLists<uint32_t>* rows = nullptr;  // Gets the row of each use.
  uint32_t* counts_so_far = nullptr;      // Gets the number of these uses and of those before them.
};

DeviceLists<uint64_t> SortUses(const ListQueue& queue, std::span<const SomeUses> parts) {
  size_t most = 0;
  for (const SomeUses& part : parts) most += part.most;
  const auto all = queue.Allocate<uint64_t>(most);
  const uint32_t* counts = nullptr;
  for (const SomeUses& part : parts) {
    queue.ForEach(part.most, portable::AppendUses{part.list, counts, part.counts_so_far, all});
    counts = part.counts_so_far;
  }
  return queue.Sort(counts, all);
}

// The version of each of `uses` at its time. It has no data unless the hop's sources have versions.
DeviceLists<uint64_t> VersionsOfUses(const TypedHopContext& context, const NodeSet& set,
                                     const portable::TimedList& uses) {
  if (!context.last() || ChangeCount(set) == 0) return {};
  auto versions = context.queue.Allocate<uint64_t>(uses.words.stride);
  Range rows{.end = portable::FindVersions::kFirst};
  for (const NodeSegment& segment : set.segments) {
    rows = {rows.end, rows.end + segment.changes.keys.rows};
    context.job.ForSlabs(segment.changes.keys, rows, [&](const portable::Slab& slab) {
      context.queue.ForEach(versions.stride, portable::FindVersions{uses, versions, slab});
    });
  }
  return versions;
}

// Numbers the distinct sources of some uses, and gives each use its row.
void NumberUses(const TypedHopContext& context, NodeSetId set, std::span<const SomeUses> parts,
                DeviceSources& sources) {
  const ListQueue& queue = context.queue;
  const auto words = SortUses(queue, parts);
  const portable::TimedList uses = parts.front().list.With(parts.back().counts_so_far, words);
  const auto versions = VersionsOfUses(context, context.job.graph.nodes(set), uses);
  const portable::SortedUses sorted{uses, !context.last(), versions};

  const size_t most_rows = context.job.bounds.rows[context.request.hop + 1][set];
  sources.counts = context.counts.NewRow();
  sources.nodes = queue.Allocate<uint64_t>(most_rows);
  sources.versions = queue.Allocate<uint64_t>(versions ? most_rows : 0);
  const auto ranks = queue.Allocate<uint32_t>(words.stride + 1);
  queue.ForEach(words.stride, portable::MarkRows{sorted, ranks});
  queue.RunningSum(uses.counts, ranks, most_rows, sources.counts);
  queue.ForEach(words.stride, portable::ListRows{sorted, ranks, sources.nodes, sources.versions});
  for (const SomeUses& part : parts) {
    *part.rows = queue.Allocate<uint32_t>(part.most);
    queue.ForEach(part.most, portable::FindRows{part.list, uses, ranks, *part.rows});
  }
}

}  // namespace

DeviceSources NumberOnDevice(const TypedHopContext& context, NodeSetId set,
                             std::span<DeviceTypedBlock> blocks) {
  const portable::TimedList& frontier = context.request.frontiers[set];
  const auto comes_from_set = [&](const DeviceTypedBlock& block) {
    return context.job.graph.edges(block.set).src == set;
  };
  DeviceSources sources;
  std::vector<SomeUses> parts;
  if (const size_t most = context.MostDestinations(set); most > 0) {
    parts.push_back({frontier, most, &sources.own_rows, context.counts.NewRow()});
    sources.destination_counts = parts.front().counts_so_far;
  }
  for (DeviceTypedBlock& block : blocks) {
    if (!comes_from_set(block)) continue;
    parts.push_back({frontier.With(block.edge_counts, block.sources), block.sources.stride,
                     &block.indices, context.counts.NewRow()});
  }
  if (!parts.empty()) NumberUses(context, set, parts, sources);
  for (DeviceTypedBlock& block : blocks) {
    if (comes_from_set(block)) block.sources = {};
  }
  return sources;
}

}  // namespace sluice
