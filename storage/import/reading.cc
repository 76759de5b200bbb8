#include "storage/import/reading.h"

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/import/space.h"

namespace sluice {
namespace {

// Ids from 1 fit rows from 0 but for the last, and would give every node its neighbour's row.
void CheckFirstId(Reading& reading, uint64_t count) {
  const auto largest = reading.spool.ids().largest();
  if (reading.first_id > 0 || reading.job.options().first_id || reading.smallest_id != 1) return;
  if (largest != count && (!reading.by_position || reading.first_id_is_known)) return;
  Fail(ErrorKind::kInput,
       "the ids start at 1, so the first of the {} nodes of {} may be node 1 or a node 0 that no "
       "file names; pass --first-id 1 or --first-id 0",
       count, reading.counted_by);
}

void NumberByRow(Reading& reading, uint64_t count) {
  const ImportJob& job = reading.job;
  if (reading.bipartite) {
    Fail(ErrorKind::kUsage,
         "{}: numbers the nodes by row, but a bipartite graph's ids are src:ID and dst:ID; give a "
         "table with such ids",
         reading.counted_by);
  }
  if (!reading.count_is_sure) FailBlankRow(reading);
  CheckFirstId(reading, count);
  const uint64_t first = reading.first_id;
  const std::string absent =
      fmt::format("from {} to {}, the nodes of {}", first, first + count - 1, reading.counted_by);
  IdMapper& ids = reading.spool.ids();
  const bool keep = job.check.remedy(Problem::kUnknownNode) == Remedy::kKeep;
  if (const auto largest = ids.largest(); keep && largest && *largest >= first + count) {
    CheckGraphSize("--unknown-nodes keep", *largest, 0);
    job.resources.monitor.Notice(fmt::format("added the nodes from {} to {}, which {} lacks",
                                             first + count, *largest, reading.counted_by));
    count = *largest - first + 1;
  }
  job.info().nodes = count;
  job.state.manifest.first_id = first;
  reading.spool.Finish([&](const NodeSink& sink) { ids.MapToRows(first, count, sink); },
                       [&] { return count; }, absent);
  const DataCheck::Tally& unknown = job.check.tally(Problem::kUnknownNode);
  if (keep && unknown.count > 0) {
    Fail(ErrorKind::kInput, "{}, and cannot be a new row; pass --unknown-nodes drop",
         unknown.examples[0]);
  }
}

void NumberByRank(Reading& reading) {
  const ImportJob& job = reading.job;
  const bool listed = !reading.node_table.empty();
  const bool only_listed = listed && job.check.remedy(Problem::kUnknownNode) != Remedy::kKeep;
  IdWriter writer(job.resources, job.folder, StreamBufferBytes(job.resources.memory));
  uint64_t others = 0;
  reading.spool.Finish(
      [&](const NodeSink& sink) {
        others = reading.spool.ids().MapToOrdinals(writer, only_listed, sink);
      },
      [&] { return writer.size(); }, "in " + reading.node_table);
  writer.Finish(job.state.manifest);
  if (others == 0 || only_listed) return;
  const uint64_t named = std::max(job.state.labels.rows, job.state.splits.rows);
  if (!listed && named > 1 && others >= named &&
      job.check.remedy(Problem::kUnknownNode) != Remedy::kKeep) {
    Fail(ErrorKind::kInput,
         "no node of the labels or splits is in {}, so the files seem to write ids differently; "
         "check them and --label-id-column, or pass --unknown-nodes keep if these nodes have no "
         "edges",
         job.plan.edges.at(0).name());
  }
  job.resources.monitor.Notice(
      listed ? fmt::format("added {} nodes that are not in {}", others, reading.node_table)
             : fmt::format("{} nodes have no edges: only the {} name them", others,
                           job.plan.triples ? "held-out triples" : "labels or splits"));
}

}  // namespace

void FailBlankRow(const Reading& reading) {
  Fail(
      ErrorKind::kInput,
      "{}: is blank, and row i is node i, so it may be a node or not; remove it, or write NA if it "
      "is a node with no value",
      reading.blank_row);
}

void Reading::CountNodes(uint64_t count, const std::string& source) {
  CheckGraphSize(source, count, 0);
  count_is_sure |= !std::exchange(has_blank_row, false);
  if (node_count && *node_count != count) {
    if (!blank_row.empty()) FailBlankRow(*this);
    Fail(ErrorKind::kInput, "{}: gives {} nodes, but {} gives {}; they must agree, row for node",
         source, count, counted_by, *node_count);
  }
  if (!node_count) counted_by = source;
  node_count = count;
}

void Reading::CheckSided(const TableInfo& table, const CellBatch& first, size_t column) const {
  if (first.rows() == 0 || !(bipartite || job.options().bipartite)) return;
  Digits spare;
  const std::string_view id = TextOf(first.row(0)[column], spare);
  if (id.empty() || id.starts_with("src:") || id.starts_with("dst:")) return;
  Fail(ErrorKind::kInput,
       "{}: the id {} does not say which side of the bipartite graph it is on; write src:ID for a "
       "source of edges, or dst:ID for a destination",
       table.Where(first.lines[0]), Quote(id));
}

void Reading::EndIds(const IdCells& ids) {
  ids.Finish();
  smallest_id = std::min(smallest_id, ids.smallest());
}

void Reading::EndPositions(Shards& shards) {
  by_position = true;
  const std::string blank = shards.CheckPositions();
  has_blank_row |= !blank.empty();
  if (blank_row.empty()) blank_row = blank;
}

void ReadInput(const ImportJob& job) {
  const ImportOptions& options = job.options();
  Reading reading{.job = job, .spool = SpoolWriter(job), .first_id = options.first_id.value_or(0)};
  const Path& layout = options.ogb.empty() ? options.graphbolt : options.ogb;
  reading.first_id_is_known = job.plan.is_layout();
  reading.id_header = options.columns.id;
  if (options.node_count) {
    reading.CountNodes(*options.node_count, layout.empty() ? "--node-count" : layout.string());
  }
  ReadFeatures(reading);
  ReadEdges(reading);
  ReadLabels(reading);
  ReadSplits(reading);
  HoldNames(job);

  if (reading.node_table.empty() && reading.node_count) {
    NumberByRow(reading, *reading.node_count);
  } else {
    NumberByRank(reading);
    if (reading.node_count) reading.CountNodes(job.info().nodes, reading.node_table);
  }
  if (job.info().nodes == 0) {
    Fail(ErrorKind::kInput, "{}: has no rows, so the graph has no nodes",
         reading.node_count ? reading.counted_by : job.plan.edges.at(0).name());
  }
  job.state.manifest.id_bytes = IdBytesFor(job.info().nodes);
}

}  // namespace sluice
