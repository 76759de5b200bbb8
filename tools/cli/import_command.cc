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

template <typename Options>
Result MakeDataset(Invocation& invocation,
                   ImportReport (Engine::*job)(const Path&, const Options&, const Hooks&)) {
  Path dataset;
  Options options;
  invocation.flags().Require(PathFlag("DATASET", dataset, "The folder to create"));
  invocation.flags().Add(FlagsOf(options));
  Engine& engine = invocation.Start();
  return ResultOf(invocation, (engine.*job)(dataset, options, invocation.hooks()), options.dry_run);
}

}  // namespace

Result Import(Invocation& invocation) { return MakeDataset(invocation, &Engine::Import); }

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

Result Generate(Invocation& invocation) { return MakeDataset(invocation, &Engine::Generate); }

}  // namespace sluice::cli
