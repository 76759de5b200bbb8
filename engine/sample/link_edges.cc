#include "engine/sample/link_edges.h"

#include <algorithm>

#include "engine/sample/edge_draw.h"
#include "storage/dataset/edge_cursor.h"
#include "storage/schema/schema_file.h"

namespace sluice {
namespace {

constexpr uint64_t kLinkStreamBytes = KiB(128);
constexpr uint64_t kEdgesBetweenStops = 1 << 20;

bool AreReverses(const EdgeSet& one, const EdgeSet& other) {
  return one.name == ReverseOf(other.name) || other.name == ReverseOf(one.name);
}

bool HasReverse(const Graph& graph, const EdgeSet& set) {
  return set.undirected || std::ranges::any_of(graph.edge_sets(), [&](const EdgeSet& other) {
           return AreReverses(set, other);
         });
}

// Whether `set` may hold the links of `own` as a table of the user's that runs the other way, or as
// the reverse of one.
bool MayBeSuppliedReverse(const Graph& graph, const EdgeSet& own, const EdgeSet& set) {
  const bool backward = set.src == own.dst && set.dst == own.src;
  if (own.src == own.dst) return backward && !HasReverse(graph, own) && !HasReverse(graph, set);
  const bool turned = set.name.starts_with(kReversePrefix) != own.name.starts_with(kReversePrefix);
  return turned ? set.src == own.src && set.dst == own.dst : backward;
}

uint64_t WithheldLinks(const InputList& list) {
  if (list.task == nullptr || !list.task->info.links || list.task->info.timed) return 0;
  return list.task->split(Split::kValid).rows + list.task->split(Split::kTest).rows;
}

// A set that has no times of its own stores a pair once each way.
uint64_t MostWithheld(const EdgeSet& set, uint64_t links) {
  if (links == 0 || IsSingle(set)) return 0;
  if (!set.time_column.empty()) return set.degrees.edges;
  return std::min(set.degrees.edges, (set.src == set.dst ? 2 : 1) * links);
}

Array<WideKey> ReadWithheldLinks(BufferManager& memory, const InputList& list) {
  auto links = memory.AllocateArray<WideKey>(WithheldLinks(list), "the held-out links");
  WideKey* next = links.data();
  for (const Split split : {Split::kValid, Split::kTest}) {
    const Column& examples = list.task->split(split);
    const auto stream = StreamOfColumn(memory, examples, kLinkStreamBytes);
    for (uint64_t row = 0; row < examples.rows; ++row) {
      TimedNode src;
      NodeId dst = 0;
      stream->ReadValue(src);
      stream->ReadValue(dst);
      *next++ = LinkKey(src.node, dst);
    }
  }
  SortKeys(links.span());
  return links;
}

}  // namespace

std::vector<LinkEdges::Ways> LinkEdges::WaysOf(const Graph& graph, const InputList& list) {
  std::vector<Ways> ways(graph.edge_sets().size());
  if (!list.links()) return ways;
  const EdgeSet& own = graph.edges(list.edges);
  for (EdgeSetId id = 0; id < ways.size(); ++id) {
    const EdgeSet& set = graph.edges(id);
    const bool backward = set.src == own.dst && set.dst == own.src;
    if (id == list.edges || AreReverses(set, own) || MayBeSuppliedReverse(graph, own, set))
      ways[id] = {.forward = set.src == own.src && set.dst == own.dst, .backward = backward};
  }
  return ways;
}

uint64_t LinkEdges::Footprint(const Graph& graph, const InputList& list) {
  const uint64_t links = WithheldLinks(list);
  if (links == 0) return 0;
  const std::vector<Ways> ways = WaysOf(graph, list);
  uint64_t kept = 0;
  uint64_t reading = 0;
  for (EdgeSetId id = 0; id < ways.size(); ++id) {
    if (!ways[id].any()) continue;
    kept += ChargeFor<uint64_t>(MostWithheld(graph.edges(id), links));
    reading = std::max(reading, EdgeCursor::Footprint(graph.edges(id), kLinkStreamBytes));
  }
  return ChargeFor<WideKey>(links) + kept + reading;
}

LinkEdges::LinkEdges(const Resources& resources, const Graph& graph, const InputList& list)
    : ways_(WaysOf(graph, list)),
      drops_(list.links() && (!list.timed || graph.edges(list.edges).time_column.empty())),
      withheld_(ways_.size()) {
  if (WithheldLinks(list) == 0) return;
  const Array<WideKey> links = ReadWithheldLinks(resources.memory, list);
  for (EdgeSetId id = 0; id < ways_.size(); ++id) {
    const EdgeSet& set = graph.edges(id);
    if (!ways_[id].any() || IsSingle(set)) continue;
    BatchArray<uint64_t>& positions = withheld_[id] = resources.memory.AllocateArray<uint64_t>(
        MostWithheld(set, links.size()), "the held-out links");
    size_t found = 0;
    for (uint64_t position = 0; const EdgeSegment& segment : set.segments) {
      for (EdgeCursor cursor(resources.memory, segment, kLinkStreamBytes); cursor.Next();
           ++position) {
        if (position % kEdgesBetweenStops == 0) resources.monitor.CheckStop();
        if (!IsAmong(links.span(), id, cursor.edge().src, cursor.edge().dst)) continue;
        if (found == positions.size()) FailOutOfRange(segment.neighbours);
        positions[found++] = position;
      }
    }
    positions.Truncate(found);
  }
}

bool LinkEdges::IsAmong(std::span<const WideKey> links, EdgeSetId set, NodeId src,
                        NodeId dst) const {
  const auto has = [&](WideKey key) { return std::binary_search(links.begin(), links.end(), key); };
  return (ways_[set].forward && has(LinkKey(src, dst))) ||
         (ways_[set].backward && has(LinkKey(dst, src)));
}

}  // namespace sluice
