// Schema::side_starts goes by ordinal, so new ids shift it, and it is worked out again.
#include <algorithm>

#include "storage/append/append_job.h"
#include "storage/base/fail.h"
#include "storage/import/topology.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

constexpr std::byte kSourceSide{1};
constexpr std::byte kDestinationSide{2};
constexpr std::byte kHasStoredEdge{4};

// Gives the ordinal of each node in turn.
class OrdinalStream {
 public:
  OrdinalStream(BufferManager& memory, Column ordinals)
      : ordinals_(std::move(ordinals)),
        stream_(StreamOfColumn(memory, ordinals_, kLeastStreamBuffer)) {}

  uint64_t Next() { return stream_ ? ReadId(*stream_, ordinals_) : node_++; }

 private:
  Column ordinals_;
  std::unique_ptr<ByteStream> stream_;
  NodeId node_ = 0;
};

void AddBits(const ScatterRecord& record, std::byte* cell) { *cell |= *record.payload; }

// Returns a scratch file with a byte for each node: the sides at which it has edges.
std::unique_ptr<BlockFile> SidesByNode(const AppendJob& job, const SpoolReader& spool) {
  const Resources& resources = job.resources;
  const auto produce = [&](const ScatterJob::Sink& sink) {
    ScanEdges(resources, job.parent, EdgeValue::kNone, [&](std::span<const Edge> edges) {
      for (const Edge& edge : edges) {
        sink({edge.src, 0, &kHasStoredEdge});
        sink({edge.dst, 0, &kHasStoredEdge});
      }
    });
    spool.Replay(job.state.edges, "checking edges", [&](const SpoolReader::Rows& rows) {
      for (const NodeId* ends = rows.nodes; ends < rows.nodes + (2 * rows.count); ends += 2) {
        if (ends[0] == kNoNode || ends[1] == kNoNode) continue;
        sink({ends[0], 0, &kSourceSide});
        sink({ends[1], 0, &kDestinationSide});
      }
    });
  };
  const std::vector<uint64_t>& starts = job.schema.side_starts;
  OrdinalStream ordinals(resources.memory, job.parent.ids().ordinals);
  BlockFileWriter out(resources, kLeastStreamBuffer);
  const auto emit = [&](NodeId node, std::span<std::byte> cells) {
    for (std::byte sides : cells) {
      const uint64_t ordinal = node < job.parent.info().nodes ? ordinals.Next() : 0;
      if ((sides & kHasStoredEdge) != std::byte{0}) {
        const bool source = (std::ranges::upper_bound(starts, ordinal) - starts.begin()) % 2 == 1;
        sides ^= kHasStoredEdge;
        sides |= source ? kSourceSide : kDestinationSide;
      }
      if (sides == (kSourceSide | kDestinationSide) && !job.options().same_nodes) {
        Fail(
            ErrorKind::kInput,
            "{}: with these edges the id {} is at both ends, which in {} are two kinds of thing; "
            "import all the edges with --bipartite if those are two nodes, or pass --same-nodes if "
            "they are one",
            job.plan.edges.at(0).name(), spool.NameOf(node), job.parent_name());
      }
      out.AppendValue(sides);
      ++node;
    }
  };
  const uint64_t beside = std::max(kScanEdgesBytes, spool.Footprint(job.state.edges));
  Scatter(resources, resources.memory.available() - beside,
          {job.info().nodes, 1, 1, produce, AddBits, emit});
  return out.FinishAndOpen();
}

}  // namespace

// A node with no edges counts as on the side of the one before it, as it does in an import.
void AppendSides(const AppendJob& job, const SpoolReader& spool) {
  Schema& schema = job.schema;
  std::vector<uint64_t>& starts = schema.side_starts;
  if (starts.empty()) return;
  BufferManager& memory = job.resources.memory;
  const std::unique_ptr<BlockFile> by_node = SidesByNode(job, spool);
  const auto stream = StreamOf(memory, *by_node, kLeastStreamBuffer);
  OrdinalStream ordinals(memory, job.Open(column::kOrdinals));
  const auto produce = [&](const ScatterJob::Sink& sink) {
    for (std::byte sides{}; stream->ReadValue(sides);) sink({ordinals.Next(), 0, &sides});
  };
  starts = {0};
  const auto emit = [&](uint64_t ordinal, std::span<std::byte> cells) {
    for (const std::byte sides : cells) {
      if (sides == (kSourceSide | kDestinationSide)) schema.two_sided = false;
      const std::byte other = starts.size() % 2 == 1 ? kDestinationSide : kSourceSide;
      if (sides == other && starts.size() <= kMaxSideRuns) starts.push_back(ordinal);
      ++ordinal;
    }
  };
  Scatter(job.resources, memory.available(), {job.info().nodes, 1, 1, produce, AddBits, emit});
  if (!schema.two_sided) schema.ends.clear();
  if (!schema.two_sided || starts.size() > kMaxSideRuns) starts.clear();
}

}  // namespace sluice
