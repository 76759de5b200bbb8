// A table of edges is sorted into lists, once for its own type and once for its reverse.
#include <algorithm>
#include <cmath>

#include "storage/base/fail.h"
#include "storage/relational/key_times.h"
#include "storage/segments/edge_writer.h"

namespace sluice {
namespace {

class EdgeTableWriter {
 public:
  EdgeTableWriter(const TablesJob& job, size_t table)
      : job_(job), plan_(job.plan.tables[table]), table_(job.spooled(table)) {}

  uint64_t Write() {
    uint64_t repeats = WriteSet(plan_.edges, /*reversed=*/false);
    stored_weights_.Report(job_);
    if (repeats > 0 && !plan_.fields.empty()) {
      job_.resources.monitor.Notice(fmt::format(
          "{}: {} edges repeat the ends of others, and are dropped with their features; a `time` "
          "would keep them all",
          plan_.name, repeats));
    }
    const auto labels = std::ranges::find(job_.sets().nodes, plan_.name, &NodeSet::pairs_of);
    if (repeats > 0 && labels != job_.sets().nodes.end()) {
      job_.resources.monitor.Notice(
          fmt::format("{}: {} rows repeat the ends of others, and each is still an example of {}",
                      plan_.name, repeats, labels->name));
    }
    if (plan_.reverse) repeats += WriteSet(*plan_.reverse, /*reversed=*/true);
    return repeats;
  }

 private:
  uint64_t WriteSet(EdgeSetId set, bool reversed) {
    const size_t from = reversed ? 1 : 0;
    KeyTimes src_times(job_, table_.keys[from], table_.rows, plan_.keys[from].set);
    KeyTimes dst_times(job_, table_.keys[1], plan_.undirected ? table_.rows : 0, plan_.keys[1].set);
    BufferManager& memory = job_.memory();
    const TableSpool& spool = job_.spool;
    const uint64_t buffer_bytes = BufferBytesForEach(memory, 8);
    NodeCursor sources(spool, table_.keys[from], buffer_bytes);
    NodeCursor destinations(spool, table_.keys[1 - from], buffer_bytes);
    ValueCursor times(memory, spool.file(table_.times), sizeof(Time), buffer_bytes);
    ValueCursor weights(memory, spool.file(table_.weights), sizeof(float), buffer_bytes);
    ValueCursor cells(memory, spool.file(table_.cells), CellBytesOf(plan_.fields), buffer_bytes);

    const uint64_t edges = table_.rows * (plan_.undirected ? 2 : 1);
    job_.resources.scratch.Require(
        EdgeSegmentWriter::ScratchBytes(job_.sets().edges[set], edges, job_.SortMemory()));
    EdgeSegmentWriter writer(job_.draft, set, job_.SortMemory(), edges, RepeatsOf(reversed));
    job_.ForEachRow(table_.rows, "sorting edges", [&](uint64_t) {
      const NodeId src = sources.Next();
      const NodeId dst = destinations.Next();
      const Time time = times.NextOr(kAlways);
      const Time back_time = std::max(time, dst_times.Next(dst));
      const TypedEdge edge{dst, std::max(time, src_times.Next(src)), src, weights.NextOr(1.0F),
                           cells.Next()};
      if (src == kNoNode || dst == kNoNode) return;
      writer.Add(edge);
      if (plan_.undirected && src != dst)
        writer.Add({src, back_time, dst, edge.weight, edge.cells});
    });
    return writer.Finish();
  }

  // A row's repeat is reported for one of the two ways in which it is stored.
  Repeats RepeatsOf(bool reversed) {
    const auto reports = [this, reversed](const TypedEdge& edge) {
      return !reversed && (!plan_.undirected || edge.src <= edge.dst);
    };
    return {.keep = !plan_.time.empty(),
            .combine = [this, reports](const TypedEdge& edge,
                                       float kept) { return Combine(edge, kept, reports(edge)); },
            .already_stored =
                [this, reports](const TypedEdge& edge, float stored) {
                  if (reports(edge)) CheckStoredWeight(edge, stored);
                }};
  }

  float Combine(const TypedEdge& edge, float kept, bool report) const {
    const Remedy remedy = job_.check.remedy(Problem::kDuplicateWeight);
    if (kept == edge.weight && remedy != Remedy::kSum) return kept;
    if (report) {
      job_.check.Note(Problem::kDuplicateWeight, [&] {
        return fmt::format("{} is repeated, with the weights {} and {}", Describe(edge), kept,
                           edge.weight);
      });
    }
    if (remedy != Remedy::kSum) return remedy == Remedy::kMax ? edge.weight : kept;
    if (!std::isfinite(kept + edge.weight)) {
      Fail(ErrorKind::kInput, "{} has weights that add up to more than a float holds; scale them",
           Describe(edge));
    }
    return kept + edge.weight;
  }

  void CheckStoredWeight(const TypedEdge& edge, float stored) {
    const Remedy remedy = job_.check.remedy(Problem::kDuplicateWeight);
    if ((remedy != Remedy::kSum && stored == edge.weight) ||
        (remedy == Remedy::kMin && stored < edge.weight) ||
        (remedy == Remedy::kMax && stored > edge.weight)) {
      return;
    }
    stored_weights_.Note([&] {
      return fmt::format(
          "{} has the weight {} in the parent; an append cannot change an edge, so import all the "
          "tables again, or give the edges a `time`",
          Describe(edge), stored);
    });
  }

  // The sort has forgotten where an edge came from, so this looks for its last row again.
  std::string Describe(const TypedEdge& edge) const {
    uint64_t found = 0;
    {
      NodeCursor sources(job_.spool, table_.keys[0], kLeastStreamBuffer);
      NodeCursor destinations(job_.spool, table_.keys[1], kLeastStreamBuffer);
      for (uint64_t row = 0; row < table_.rows; ++row) {
        const std::pair ends{sources.Next(), destinations.Next()};
        if (ends == std::pair(edge.src, edge.dst) ||
            (plan_.undirected && ends == std::pair(edge.dst, edge.src))) {
          found = row;
        }
      }
    }
    return fmt::format("{}: the edge from {} to {}", job_.spool.Where(table_, found),
                       job_.spool.QuoteKey(table_.keys[0], found),
                       job_.spool.QuoteKey(table_.keys[1], found));
  }

  const TablesJob& job_;
  const PlannedTable& plan_;
  const SpooledTable& table_;
  FaultTally stored_weights_;
};

}  // namespace

uint64_t WriteEdgeTable(const TablesJob& job, size_t table) {
  return EdgeTableWriter(job, table).Write();
}

}  // namespace sluice
