#include "storage/append/append.h"

#include "storage/append/append_job.h"
#include "storage/base/fail.h"
#include "storage/format/publish.h"
#include "storage/import/journal.h"
#include "storage/import/space.h"
#include "storage/import/writing.h"
#include "storage/io/paths.h"

namespace sluice {
namespace {

// Checks the disk space for the columns that are sure to be written again.
void RequireRoomToAppend(const AppendJob& job) {
  const Graph& parent = job.parent;
  const uint64_t nodes = job.info().nodes;
  uint64_t bytes = 0;
  if (nodes > parent.info().nodes || !job.state.node_tables.empty())
    bytes += nodes * parent.features().row_bytes();
  if (job.state.edges.rows > 0) {
    bytes += (nodes * sizeof(uint64_t)) + parent.adjacency().neighbours.bytes() +
             parent.weights().bytes() + parent.relations().bytes();
  }
  RequireDiskSpace(job.resources.fs, job.folder, bytes);
}

// Stops early if the data check has failed.
void RunAppendStages(const AppendJob& job) {
  ReadNewRows(job);
  RequireRoomToAppend(job);
  const SpoolReader spool(job);
  AppendLabelsAndSplits(job, spool);
  AppendFeatures(job, spool);
  if (!job.check.failed()) AppendEdges(job, spool);
}

void WriteChild(const AppendJob& job) {
  try {
    RunAppendStages(job);
  } catch (const Error& error) {
    // A dropped row can make counts disagree, so it is reported first.
    if (error.kind() == ErrorKind::kInput) job.check.ThrowIfFailed(error.what());
    throw;
  }
  job.check.ThrowIfFailed();
  job.state.schema = std::move(job.schema);
  WriteSchema(job);
  job.info().appends = job.parent.info().appends + 1;
  WriteManifest(job.resources.fs, job.folder, job.state.manifest);
}

}  // namespace

ImportReport AppendFiles(const Resources& resources, const Graph& parent, const Path& child,
                         const ImportOptions& options) {
  FileSystem& fs = resources.fs;
  if (IsWithin(child, parent.folder())) {
    Fail(ErrorKind::kUsage, "{}: would change the parent, {}; write the child elsewhere",
         child.string(), parent.folder().string());
  }
  const uint64_t least = LeastImportMemory(parent.info().feature_dim) + SchemaFootprint(parent);
  resources.memory.Require(least, "appending");
  ImportReport report{.minimum_memory = resources.memory.BudgetFor(least)};
  HeldSchema held = ReadSchema(resources, parent);
  const ImportPlan plan = PlanImport(
      resources, OptionsToAppend(resources, parent, held.schema, options), /*appends=*/true);
  DataCheck check(plan.options.remedies);
  const Journal journal(resources, child, /*fingerprint=*/"", "append");
  StagedFolder folder(fs, child, FolderKind::kDataset, options.force);
  Reservation names;
  ImportState state;
  try {
    journal.Begin(folder, /*finished=*/0, {});
    WriteChild({{resources, plan, folder.staged(), journal.folder(), state, check, names},
                parent,
                options,
                held.schema});
    report.info = ReadManifest(fs, folder.staged()).info;
    fs.Remove(journal.folder());
  } catch (const std::exception&) {
    RemoveQuietly(fs, journal.folder());
    throw;
  }
  folder.Commit();
  if (parent.info().parts > 0)
    resources.monitor.Notice("the child has no parts; run `sluice partition` on it to have some");
  report.duplicate_edges = state.duplicate_edges;
  report.self_loops = state.self_loops;
  report.scratch_bytes = resources.scratch.peak_bytes();
  report.findings = check.Report(resources.monitor);
  return report;
}

}  // namespace sluice
