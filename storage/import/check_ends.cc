// Two doubts about the edges that only all of them can answer: whether the ids at their two ends
// overlap, and whether they reach the training nodes.
#include <fmt/format.h>

#include "storage/base/fail.h"
#include "storage/import/writing.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

constexpr std::byte kIsSource{1};
constexpr std::byte kIsDestination{2};

// Fewer training nodes than this show nothing about a graph.
constexpr uint64_t kLeastUnreached = 20;

struct EndTally {
  uint64_t ascending = 0;   // Edges whose source has the lower number.
  uint64_t descending = 0;  // Edges whose destination has the lower number.
  uint64_t reached = 0;     // Training nodes that have an incoming edge.
  uint64_t unreached = 0;   // Training nodes that have only outgoing edges.
};

// Takes the nodes in order. One with no edges counts as on the side of the one before it.
void NoteSide(const ImportJob& job, const SpoolReader& spool, NodeId node, std::byte ends) {
  Schema& schema = job.state.schema;
  std::vector<uint64_t>& starts = schema.side_starts;
  if (ends == (kIsSource | kIsDestination)) {
    if (job.state.ids_may_collide) {
      Fail(ErrorKind::kInput,
           "{}: the columns {} and {} seem to name two kinds of thing, and both have the id {}; "
           "pass --bipartite if those are two nodes, or --same-nodes if they are one",
           job.plan.edges.at(0).name(), Quote(schema.ends.at(0)), Quote(schema.ends.at(1)),
           spool.NameOf(node));
    }
    schema.two_sided = false;
    schema.ends.clear();
    starts.clear();
  } else if (!starts.empty() && ends == (starts.size() % 2 == 1 ? kIsDestination : kIsSource)) {
    starts.push_back(node);
    if (starts.size() > kMaxSideRuns) starts.clear();
  }
}

void RefuseUnreached(const ImportJob& job, const EndTally& tally) {
  // A list that has each pair once, lower id first, leaves fewer unreached but all half informed.
  const bool one_triangle = tally.ascending == 0 || tally.descending == 0;
  if (tally.unreached < kLeastUnreached ||
      tally.unreached * (one_triangle ? 20 : 1) <= tally.reached) {
    return;
  }
  Fail(ErrorKind::kInput,
       "{}: {} of the {} training nodes have only outgoing edges, so no message would reach them; "
       "pass --undirected to store each edge in both directions, or --directed if that is meant",
       job.plan.edges.at(0).name(), tally.unreached, job.info().train);
}

}  // namespace

void CheckEnds(const ImportJob& job, const SpoolReader& spool) {
  ImportState& state = job.state;
  const bool counts_reach = state.direction_in_doubt && job.info().train >= kLeastUnreached;
  if (!state.two_kinds && !counts_reach) return;

  BufferManager& memory = job.resources.memory;
  const auto train_file =
      counts_reach ? OpenColumn(job.resources, job.folder, state.manifest, Name(Split::kTrain))
                   : nullptr;
  const auto train = counts_reach ? StreamOf(memory, *train_file, kLeastStreamBuffer) : nullptr;
  const auto next_to_train = [&] {
    NodeId node = kNoNode;
    if (train) ReadIds(*train, state.manifest.id_bytes, {&node, 1});
    return node;
  };

  EndTally tally;
  const auto produce = [&](const ScatterJob::Sink& sink) {
    spool.Replay(state.edges, "checking edges", [&](const SpoolReader::Rows& rows) {
      for (size_t i = 0; i < rows.count; ++i) {
        const NodeId src = rows.nodes[2 * i];
        const NodeId dst = rows.nodes[(2 * i) + 1];
        if (src == kNoNode || dst == kNoNode) continue;
        tally.ascending += src < dst ? 1 : 0;
        tally.descending += src > dst ? 1 : 0;
        sink({src, rows.first + i, &kIsSource});
        sink({dst, rows.first + i, &kIsDestination});
      }
    });
  };
  const auto apply = [](const ScatterRecord& record, std::byte* cell) { *cell |= *record.payload; };
  NodeId training = next_to_train();
  state.schema.two_sided = state.two_kinds;
  if (state.two_kinds) state.schema.side_starts = {0};
  const auto emit = [&](NodeId node, std::span<std::byte> cells) {
    for (const std::byte ends : cells) {
      if (state.schema.two_sided) NoteSide(job, spool, node, ends);
      if (node++ != training) continue;
      if (ends != std::byte{0}) ++(ends == kIsSource ? tally.unreached : tally.reached);
      training = next_to_train();
    }
  };
  Scatter(job.resources, memory.available() - spool.Footprint(state.edges),
          {job.info().nodes, 1, 1, produce, apply, emit});
  RefuseUnreached(job, tally);
}

}  // namespace sluice
