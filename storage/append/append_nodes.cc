// Gives the ids of an append their nodes. The parent's keep their numbers, and new ones follow them
// in the order of their ids.
#include <array>

#include "storage/append/append_job.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/format/share_file.h"
#include "storage/ids/id_finder.h"
#include "storage/import/space.h"
#include "storage/segments/merge_nodes.h"

namespace sluice {
namespace {

// The child's number of nodes, if a count of rows or --node-count gives it, and otherwise 0.
uint64_t CountedNodes(const AppendJob& job, const Reading& reading) {
  if (!reading.node_count && !job.given.node_count) return 0;
  const IdMap& ids = job.parent.ids();
  const std::string source = reading.node_count ? reading.counted_by : "--node-count";
  if (ids.kind != IdKind::kRow || !reading.node_table.empty()) {
    Fail(ErrorKind::kInput,
         "{}: numbers the nodes by row, but {}; give the new rows a column of ids", source,
         ids.kind != IdKind::kRow ? "the ids of " + job.parent_name() + " are not consecutive"
                                  : reading.node_table + " has ids");
  }
  uint64_t count = reading.node_count.value_or(0);
  if (reading.by_position) {
    if (!reading.count_is_sure) FailBlankRow(reading);
    const uint64_t next = ids.first + ids.count;
    if (!job.given.first_id && count >= ids.count) {
      Fail(ErrorKind::kInput,
           "{}: its {} rows may be all the nodes, or only the new ones; pass --first-id {} or "
           "--first-id {}",
           source, count, ids.first, next);
    }
    if (reading.first_id < ids.first || reading.first_id > next) {
      Fail(ErrorKind::kUsage, "--first-id must be from {} to {}, to follow the nodes of {}",
           ids.first, next, job.parent_name());
    }
    job.resources.monitor.Notice(fmt::format("{}: its rows are the nodes from {} to {}", source,
                                             reading.first_id, reading.first_id + count - 1));
    count += reading.first_id - ids.first;
  }
  count = std::max(count, ids.count);
  if (job.given.node_count.value_or(count) < count) {
    Fail(ErrorKind::kUsage, "--node-count counts the parent's nodes too, so it must be at least {}",
         count);
  }
  return job.given.node_count.value_or(count);
}

// Translates the spool, and returns the ids of the new nodes.
IdMap NumberNewNodes(const AppendJob& job, Reading& reading, Draft& draft) {
  const IdMap& old = job.parent.ids();
  const uint64_t counted = CountedNodes(job, reading);
  const bool has_table = !reading.node_table.empty();
  const bool keep = job.check.remedy(Problem::kUnknownNode) == Remedy::kKeep;
  const bool takes_any = keep || (!has_table && job.parent.info().feature_dim == 0);
  IdFinder finder(job.resources.memory, job.parent.nodes());
  IdWriter added{job.resources, draft.NewStem(), draft.NewStem(), kLeastStreamBuffer};
  const auto assign = [&](std::string_view id, bool declared) -> NodeId {
    if (const NodeId node = finder.Find(id); node != kNoNode) return node;
    if (counted > 0) return RowOf(id, old.first, counted);
    return takes_any || (has_table && declared) ? old.count + added.Add(id) : kNoNode;
  };
  const std::string others = has_table ? reading.node_table : reading.counted_by;
  reading.spool.Finish([&](const NodeSink& sink) { reading.spool.ids().Map(assign, sink); },
                       [&] { return std::max(counted, old.count + added.size()); },
                       fmt::format("in {}, and has no row in {}", job.parent_name(),
                                   others.empty() ? "--features" : others));
  if (const DataCheck::Tally& unknown = job.check.tally(Problem::kUnknownNode);
      keep && unknown.count > 0) {
    Fail(ErrorKind::kInput,
         "{}, and cannot be a new row; raise --node-count, or pass --unknown-nodes drop",
         unknown.examples[0]);
  }
  if (counted == 0) return added.Finish();
  return {.count = counted - old.count, .first = old.first + old.count};
}

void WriteChildIds(const AppendJob& job, const IdMap& added, Draft& draft) {
  Manifest& manifest = job.state.manifest;
  const uint64_t before = job.parent.info().nodes;
  const uint64_t nodes = before + added.count;
  if (nodes >= kMaxNodes) Fail(ErrorKind::kInput, "the graph reaches the limit of 2^40 nodes");
  const std::array segments = {job.parent.nodes().segments.front(),
                               NodeSegment{.nodes = {before, nodes}, .ids = added}};
  const IdMap ids = added.count == 0 ? job.parent.ids() : MergeIds(draft, segments, {0, nodes});
  manifest.info.nodes = nodes;
  manifest.info.id_kind = ids.kind;
  manifest.first_id = ids.first;
  manifest.longest_id = ids.longest;
  manifest.id_bytes = added.count == 0 ? job.parent.id_bytes() : IdBytesFor(nodes);
  const auto keep = [&](std::string_view name, const Column& values) {
    if (!values.readable()) return;
    manifest.columns[std::string(name)] =
        ShareFile(job.resources, values.file(), ColumnPath(job.folder, name),
                  draft.Wrote(values) ? WithoutLinks::kMove : WithoutLinks::kCopy);
  };
  keep(column::kIds, ids.text);
  keep(column::kIdOffsets, ids.offsets);
  keep(column::kOrdinals, ids.ordinals);
  keep(column::kNodesInIdOrder, ids.nodes);
}

}  // namespace

void ReadNewRows(const AppendJob& job) {
  Draft draft(job.resources, job.folder);
  IdMap added;
  {
    Reading reading{.job = job,
                    .spool = SpoolWriter(job),
                    .first_id = job.options().first_id.value_or(0),
                    .id_header = job.options().columns.id};
    ReadFeatures(reading);
    if (!job.plan.edges.empty()) ReadEdges(reading);
    ReadLabels(reading);
    ReadSplits(reading);
    HoldNames(job);
    added = NumberNewNodes(job, reading, draft);
  }
  WriteChildIds(job, added, draft);
  draft.RemoveOwnFiles();
}

}  // namespace sluice
