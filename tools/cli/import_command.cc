// The commands that make a data set.
#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

Result ResultOf(const Invocation& invocation, const ImportReport& report, bool dry_run) {
  Result result;
  Describe(report.info, result);
  result.json.update({{"duplicate_edges", report.duplicate_edges},
                      {"self_loops", report.self_loops},
                      {"scratch_bytes", report.scratch_bytes},
                      {"minimum_memory", report.minimum_memory},
                      {"resumed_stages", report.resumed_stages},
                      {"data_check", Json::object()}});
  for (const auto& [stage, effort] : report.stages) result.json["effort"][stage] = JsonOf(effort);
  for (const Finding& finding : report.findings) {
    result.json["data_check"][finding.problem] = {{"count", finding.count},
                                                  {"example", finding.example}};
    result.Line("data check",
                fmt::format("{} dealt with by --{}", FormatCount(finding.count), finding.problem));
  }
  result.Line("scratch space", FormatBytes(report.scratch_bytes));
  if (dry_run) {
    for (const char* key : {"classes", "train", "valid", "test"}) {
      if (result.json[key] == 0) result.json[key] = nullptr;  // An estimate does not read them.
    }
    result.LeastMemory(report.minimum_memory);
    result.text.insert(0, "Estimates; nothing was written.\n");
  } else {
    result.Line("dropped",
                fmt::format("{} duplicate edges, {} self-loops",
                            FormatCount(report.duplicate_edges), FormatCount(report.self_loops)));
    invocation.AddCost(result);
  }
  return result;
}

Result ResultOfTables(const ImportReport& report, bool dry_run) {
  Result result;
  result.json = {{"node_types", report.info.node_types}, {"bytes", report.info.bytes}};
  for (const auto& [name, rows] : report.info.node_types) result.Line(name, FormatCount(rows));
  for (const TaskInfo& task : report.info.tasks)
    result.Line(task.name, FormatCount(task.train + task.valid + task.test));
  result.Line("size", FormatBytes(report.info.bytes));
  if (dry_run) result.text.insert(0, "Estimates; nothing was written.\n");
  return result;
}

template <typename Options>
Engine& StartMaking(Invocation& invocation, Path& dataset, Options& options) {
  invocation.flags().Require(PathFlag("DATASET", dataset, "The folder to create"));
  invocation.flags().Add(FlagsOf(options));
  return invocation.Start();
}

}  // namespace

Result Schema(Invocation& invocation) {
  Path folder;
  DraftOptions options;
  invocation.flags().Require(PathFlag("FOLDER", folder, "A file or a folder for each table"));
  invocation.flags().Add(FlagsOf(options));
  const DraftReport report = invocation.Start().DraftSchema(folder, options, invocation.hooks());
  Result result;
  result.json = {{"tables", report.tables},
                 {"references", report.references},
                 {"doubts", report.doubts},
                 {"text", report.text}};
  if (options.out.empty()) {
    result.text = report.text;
    return result;
  }
  result.Line("tables", FormatCount(report.tables));
  result.Line("foreign keys", FormatCount(report.references));
  for (const std::string& doubt : report.doubts) result.Line("unsure", doubt);
  return result;
}

Result Import(Invocation& invocation) {
  Path dataset;
  ImportOptions options;
  Engine& engine = StartMaking(invocation, dataset, options);
  return ResultOf(invocation, engine.Import(dataset, options, invocation.hooks()), options.dry_run);
}

Result Append(Invocation& invocation) {
  Path parent;
  Path child;
  ImportOptions options;
  invocation.flags().Require(PathFlag("PARENT", parent, "The data set, which stays as it is"));
  Flag out = PathFlag("--out", child, "The data set to create");
  out.required = true;
  invocation.flags().Add({out});
  invocation.flags().Add(FlagsOf(options));
  Engine& engine = invocation.Start();
  const ImportReport report =
      engine.Append(engine.Open(parent), child, options, invocation.hooks());
  return ResultOf(invocation, report, options.dry_run);
}

Result Generate(Invocation& invocation) {
  Path dataset;
  GenerateOptions options;
  Engine& engine = StartMaking(invocation, dataset, options);
  const ImportReport report = engine.Generate(dataset, options, invocation.hooks());
  return options.tables ? ResultOfTables(report, options.dry_run)
                        : ResultOf(invocation, report, options.dry_run);
}

}  // namespace sluice::cli
