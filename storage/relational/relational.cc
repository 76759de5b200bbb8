#include "storage/relational/relational.h"

#include <fmt/ranges.h>

#include "storage/base/fail.h"
#include "storage/import/journal.h"
#include "storage/import/space.h"
#include "storage/io/paths.h"
#include "storage/relational/tables_job.h"
#include "storage/relational/tables_space.h"
#include "storage/schema/layouts.h"
#include "storage/schema/table_reader.h"
#include "storage/segments/merge.h"

namespace sluice {
namespace {

enum TablesStage : uint8_t { kReadingStage, kNodesStage, kTasksStage, kEdgesStage };

constexpr StageNames kTablesStageNames = {"reading", "nodes", "tasks", "edges"};

std::string FingerprintOfTables(FileSystem& fs, const TablesPlan& plan) {
  std::vector<Source> sources;
  for (const PlannedTable& table : plan.tables) {
    std::ranges::move(SourcesOf(fs, table.file), std::back_inserter(sources));
  }
  std::string more = plan.schema.text;
  if (plan.parent != nullptr) {
    const DatasetInfo& parent = plan.parent->info();
    more += fmt::format("\n{} {} {}", Absolute(plan.parent->folder()).string(), parent.digest,
                        parent.appends);
  }
  return FingerprintOf(plan.options, sources, more);
}

// Runs the stages that an earlier job has not finished, in a folder that is not yet published.
class StageRunner {
 public:
  StageRunner(const Resources& resources, const TablesPlan& plan, const Journal& journal,
              StagedFolder& output, DataCheck& check, int& finished)
      : resources_(resources),
        plan_(plan),
        journal_(journal),
        output_(output),
        check_(check),
        finished_(finished) {}

  ImportReport Run() {
    auto [draft, spool] = ResumeOrStart();
    ImportReport report{.resumed_stages = finished_};
    const TablesJob job{resources_, plan_, draft, *spool, check_, faults_, clocks_};
    HoldNames(job);
    for (int stage = finished_; stage < kImportStages; ++stage) {
      try {
        RunStage(job, stage);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kInput) throw;
        faults_.emplace_back(error.what());
        ThrowIfFailed();
      }
      // The check goes on through the tasks, so that one run reports all, but spares the long sort.
      if (stage >= kTasksStage) ThrowIfFailed();
      if (!check_.failed() && faults_.empty()) Save(job, stage + 1);
    }
    report.minimum_memory =
        resources_.memory.BudgetFor(LeastTablesMemory(plan_) + NameBytesOf(draft.sets()));
    report.info = draft.Finish();
    report.duplicate_edges = repeats_;
    return report;
  }

 private:
  using Work = std::pair<Draft, std::unique_ptr<TableSpool>>;

  Work ResumeOrStart() {
    std::optional<Work> saved;
    journal_.Load([&](const Json& json, const Path&) {
      auto spool = std::make_unique<TableSpool>(resources_, journal_.folder());
      spool->Load(json.at("spool"));
      auto draft = Draft::Load(resources_, output_.staged(), json.at("draft").get<std::string>());
      if (!draft) return false;
      json.at("tallies").get_to(check_.tallies());
      json.at("repeats").get_to(repeats_);
      json.at("finished_stages").get_to(finished_);
      saved.emplace(*std::move(draft), std::move(spool));
      return true;
    });
    journal_.Begin(output_, finished_, kTablesStageNames);
    if (saved) return *std::move(saved);
    Draft draft = plan_.parent == nullptr ? Draft(resources_, output_.staged())
                                          : Draft(resources_, output_.staged(), *plan_.parent);
    draft.sets() = plan_.sets;
    return {std::move(draft), std::make_unique<TableSpool>(resources_, journal_.folder())};
  }

  void Save(const TablesJob& job, int finished) {
    journal_.Save({{"finished_stages", finished},
                   {"tallies", check_.tallies()},
                   {"repeats", repeats_},
                   {"spool", job.spool.Save()},
                   {"draft", job.draft.Save()}},
                  output_.staged());
    finished_ = finished;
  }

  void ThrowIfFailed() const {
    const std::string faults = fmt::format("{}", fmt::join(faults_, "\n"));
    check_.ThrowIfFailed(faults);
    if (!faults.empty()) Fail(ErrorKind::kInput, "{}", faults);
  }

  void HoldNames(const TablesJob& job) {
    names_ = {};
    const uint64_t bytes = NameBytesOf(job.sets());
    resources_.memory.Require(LeastTablesMemory(plan_) + bytes, "importing these tables");
    names_ = resources_.memory.Reserve(bytes, "the names of columns and classes");
  }

  void ReadTables(const TablesJob& job) {
    std::vector<uint64_t> rows;
    for (size_t table = 0; table < plan_.tables.size(); ++table) {
      ReadTable(job, table);
      HoldNames(job);
      rows.push_back(job.spooled(table).rows);
    }
    RequireDiskSpace(resources_.fs, output_.staged(), NewBytesOf(plan_, rows));
  }

  void WriteAllEdges(const TablesJob& job) {
    for (size_t table = 0; table < plan_.tables.size(); ++table) {
      const PlannedTable::Kind kind = plan_.tables[table].kind;
      if (kind == PlannedTable::Kind::kNodes) WriteForeignKeys(job, table);
      if (kind == PlannedTable::Kind::kEdges) repeats_ += WriteEdgeTable(job, table);
    }
  }

  void RunStage(const TablesJob& job, int stage) {
    const bool appending = plan_.parent != nullptr;
    if (stage == kReadingStage) {
      ReadTables(job);
    } else if (stage == kNodesStage) {
      for (NodeSetId set = 0; set < job.sets().nodes.size(); ++set) WriteNodes(job, set);
    } else if (stage == kTasksStage) {
      for (uint32_t task = 0; task < job.sets().tasks.size(); ++task) WriteExamples(job, task);
      if (appending) WriteChanges(job);
    } else {
      WriteAllEdges(job);
      if (appending && !check_.failed() && faults_.empty()) MergeSegments(job.draft);
    }
  }

  const Resources& resources_;
  const TablesPlan& plan_;
  const Journal& journal_;
  StagedFolder& output_;
  DataCheck& check_;
  int& finished_;  // The stages that the journal has.
  std::vector<std::string> faults_;
  TableClocks clocks_;
  uint64_t repeats_ = 0;
  Reservation names_;
};

ImportReport WriteTables(const Resources& resources, const Path& dataset, const SchemaFile& schema,
                         const ImportOptions& options, const Graph* parent) {
  FileSystem& fs = resources.fs;
  DataCheck check(options.remedies);
  CheckFolderIsFree(fs, dataset, FolderKind::kDataset, options.force);
  resources.memory.Require(LeastImportMemory(0), "importing");
  const TablesPlan plan = PlanTables(resources, schema, options, parent);
  if (options.dry_run) return EstimateTables(resources, plan);

  const Journal journal(resources, dataset, FingerprintOfTables(fs, plan),
                        parent == nullptr ? "import" : "append");
  StagedFolder output(fs, dataset, FolderKind::kDataset, options.force,
                      StagedFolder::Leftovers::kKeep);
  int finished = 0;
  ImportReport report;
  try {
    report = StageRunner(resources, plan, journal, output, check, finished).Run();
    fs.Remove(journal.folder());
  } catch (const std::exception& error) {
    journal.Abandon(error, output, finished);
    throw;
  }
  output.Commit();
  report.scratch_bytes = resources.scratch.peak_bytes();
  report.findings = check.Report(resources.monitor);
  return report;
}

}  // namespace

ImportReport ImportTables(const Resources& resources, const Path& dataset, const SchemaFile& schema,
                          const ImportOptions& options) {
  return WriteTables(resources, dataset, schema, options, nullptr);
}

SchemaFile SchemaToAppend(const Resources& resources, const Graph& parent,
                          const ImportOptions& options) {
  ParentTypes types;
  for (const NodeSet& set : parent.node_sets()) types.nodes.insert(set.name);
  for (const EdgeSet& set : parent.edge_sets()) types.edges.insert(set.name);
  for (const TaskTable& task : parent.tasks()) {
    if (task.info.links) types.link_tasks.emplace(task.info.name, task.info.type);
  }
  std::optional<SchemaFile> schema = SchemaOf(resources, options, &types);
  if (!schema) {
    Fail(ErrorKind::kUsage, "{}: has types, so give its new rows by --schema",
         parent.folder().string());
  }
  return *std::move(schema);
}

ImportReport AppendTables(const Resources& resources, const Graph& parent, const Path& child,
                          const SchemaFile& schema, const ImportOptions& options) {
  if (IsWithin(child, parent.folder()) || IsWithin(parent.folder(), child)) {
    Fail(ErrorKind::kUsage,
         "{}: an append never changes its parent, so give it a folder apart from {}",
         child.string(), parent.folder().string());
  }
  return WriteTables(resources, child, schema, options, &parent);
}

std::vector<Path> PathsOf(const SchemaFile& schema) {
  std::vector<Path> paths;
  const auto add = [&](const TableFile& file) {
    paths.insert(paths.end(), file.paths.begin(), file.paths.end());
    if (!file.vectors.empty()) paths.push_back(file.vectors);
  };
  for (const NodeSchema& table : schema.nodes) add(table.file);
  for (const EdgeSchema& table : schema.edges) add(table.file);
  for (const TaskSchema& task : schema.tasks) {
    add(task.file);
    std::ranges::for_each(task.split.files, add);
  }
  return paths;
}

}  // namespace sluice
