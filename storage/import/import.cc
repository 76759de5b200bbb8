#include "storage/import/import.h"

#include "storage/base/effort.h"
#include "storage/base/fail.h"
#include "storage/format/publish.h"
#include "storage/import/estimate.h"
#include "storage/import/journal.h"
#include "storage/import/reading.h"
#include "storage/import/space.h"
#include "storage/import/writing.h"

namespace sluice {
namespace {

enum Stage : uint8_t { kReading, kLabels, kFeatures, kEdges, kStages };

constexpr StageNames kStageNames = {"reading", "labels and splits", "features", "edges"};

// Checks the disk space, once the counts are known and before the large files are written.
void RequireRoom(const ImportJob& job) {
  Manifest expected = job.state.manifest;
  expected.info.feature_type = job.options().feature_type;
  expected.info.edges = job.state.edges.rows;  // Rows may already list both directions.
  RequireDiskSpace(job.resources.fs, job.folder, DatasetBytes(expected));
}

void RunStage(const ImportJob& job, int stage) {
  if (stage == kReading) {
    ReadInput(job);
    RequireRoom(job);
    return;
  }
  const SpoolReader spool(job);
  if (stage == kLabels) WriteSplits(job, spool, WriteLabels(job, spool).get());
  if (stage == kFeatures) {
    WithholdCopiesOfLabels(job, spool);
    WriteFeatures(job, spool);
  }
  if (stage == kEdges) {
    CheckEnds(job, spool);
    WriteEdges(job, spool);
  }
}

std::vector<StageEffort> RunStages(const ImportJob& job, const Journal& journal) {
  std::vector<StageEffort> efforts;
  ImportState& state = job.state;
  job.check.tallies() = state.tallies;
  for (int stage = state.finished_stages; stage < kStages; ++stage) {
    try {
      const EffortWatch watch;
      RunStage(job, stage);
      efforts.push_back({std::string(kStageNames[stage]), watch.Read()});
    } catch (const Error& error) {
      // A dropped row can make counts disagree, so it is reported first.
      if (error.kind() == ErrorKind::kInput) job.check.ThrowIfFailed(error.what());
      throw;
    }
    // The check goes on through the nodes, so that one run reports all, but spares the long sort.
    if (stage >= kFeatures) job.check.ThrowIfFailed();
    if (job.check.failed()) continue;
    state.finished_stages = stage + 1;
    state.tallies = job.check.tallies();
    SaveState(journal, job.folder, state);
  }
  return efforts;
}

ImportReport Run(const Resources& resources, const Path& dataset, const ImportPlan& plan,
                 DataCheck& check) {
  FileSystem& fs = resources.fs;
  const Journal journal(resources, dataset, FingerprintOf(plan.options, plan.sources()));
  StagedFolder folder(fs, dataset, FolderKind::kDataset, plan.options.force,
                      StagedFolder::Leftovers::kKeep);
  Reservation names;
  ImportState state;
  ImportReport report;
  try {
    LoadState(resources, journal, folder.staged(), state);
    report.resumed_stages = state.finished_stages;
    journal.Begin(folder, state.finished_stages, kStageNames);
    const ImportJob job{resources, plan, folder.staged(), journal.folder(), state, check, names};
    HoldNames(job);
    report.stages = RunStages(job, journal);
    WriteSchema(job);
    WriteManifest(fs, folder.staged(), state.manifest);
    report.info = ReadManifest(fs, folder.staged()).info;
    fs.Remove(journal.folder());
  } catch (const std::exception& error) {
    journal.Abandon(error, folder, state.finished_stages);
    throw;
  }
  folder.Commit();
  report.duplicate_edges = state.duplicate_edges;
  report.self_loops = state.self_loops;
  report.scratch_bytes = resources.scratch.peak_bytes();
  report.findings = check.Report(resources.monitor);
  return report;
}

}  // namespace

void WriteSchema(const ImportJob& job) {
  const std::string text = FormatSchema(job.state.schema);
  if (text.empty()) return;
  if (text.size() > kMaxSchemaBytes) {
    Fail(ErrorKind::kInput, "the names of the columns and classes pass the limit of {}",
         FormatBytes(kMaxSchemaBytes));
  }
  BlockFileWriter writer(job.resources, ColumnPath(job.folder, column::kSchema),
                         kLeastStreamBuffer);
  writer.Append(BytesOf(text));
  job.state.manifest.columns[std::string(column::kSchema)] = writer.Finish();
}

ImportReport Import(const Resources& resources, const Path& dataset, const ImportOptions& options) {
  resources.memory.Require(LeastImportMemory(0), "importing");
  const ImportPlan plan = PlanImport(resources, options);
  DataCheck check(plan.options.remedies);
  CheckFolderIsFree(resources.fs, dataset, FolderKind::kDataset, options.force);
  ImportReport report =
      options.dry_run ? EstimateImport(resources, plan) : Run(resources, dataset, plan, check);
  report.minimum_memory = resources.memory.BudgetFor(LeastImportMemory(report.info.feature_dim));
  return report;
}

}  // namespace sluice
