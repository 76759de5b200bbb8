#include "storage/import/reading.h"

#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

void NumberByRow(Reading& reading, uint64_t count) {
  const ImportJob& job = reading.job;
  if (reading.bipartite) {
    Fail(ErrorKind::kUsage,
         "{}: numbers the nodes by row, but a bipartite graph's ids are src:ID and dst:ID; give a "
         "table with such ids",
         reading.counted_by);
  }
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
  const DataCheck::Tally& unknown = job.check.tallies()[static_cast<size_t>(Problem::kUnknownNode)];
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
        others = reading.spool.ids().MapToRanks(writer, only_listed, sink);
      },
      [&] { return writer.size(); }, "in " + reading.node_table);
  writer.Finish(job.state.manifest);
  if (others == 0 || only_listed) return;
  job.resources.monitor.Notice(
      listed ? fmt::format("added {} nodes that are not in {}", others, reading.node_table)
             : fmt::format("{} nodes have no edges: only the {} name them", others,
                           job.plan.triples ? "held-out triples" : "labels or splits"));
}

}  // namespace

void Reading::CountNodes(uint64_t count, const std::string& source) {
  CheckGraphSize(source, count, 0);
  if (node_count && *node_count != count) {
    Fail(ErrorKind::kInput, "{}: gives {} nodes, but {} gives {}; they must agree, row for node",
         source, count, counted_by, *node_count);
  }
  if (!node_count) counted_by = source;
  node_count = count;
}

void ReadInput(const ImportJob& job) {
  const ImportOptions& options = job.options();
  Reading reading{.job = job, .spool = SpoolWriter(job), .first_id = options.first_id.value_or(0)};
  if (options.node_count) {
    const Path& layout = options.ogb.empty() ? options.graphbolt : options.ogb;
    reading.CountNodes(*options.node_count, layout.empty() ? "--node-count" : layout.string());
  }
  ReadFeatures(reading);
  ReadEdges(reading);
  ReadLabels(reading);
  ReadSplits(reading);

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
