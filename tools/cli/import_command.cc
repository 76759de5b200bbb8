// The commands that make a data set.
#include "tools/cli/commands.h"
#include "tools/cli/import_flags.h"

namespace sluice::cli {
namespace {

template <typename Options>
void AddDatasetFlags(Flags& flags, Path& dataset, Options& options) {
  flags.Section("Output");
  flags.File("DATASET", dataset, "The folder to create");
  flags.Require("DATASET");
  flags.Choice("--feature-type", options.feature_type,
               {FeatureType::kF32, FeatureType::kF16, FeatureType::kBf16},
               "How features are stored");
  flags.Switch("--force", options.force, "Replace the data set that is there");
  flags.Switch("--dry-run", options.dry_run, "Estimate, and write nothing");
}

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

}  // namespace

Result Import(Invocation& invocation) {
  Path dataset;
  ImportOptions options;
  Flags& flags = invocation.flags();
  AddInputFlags(flags, options);
  AddDatasetFlags(flags, dataset, options);
  Engine& engine = invocation.Start();
  return ResultOf(invocation, engine.Import(dataset, options, invocation.hooks()), options.dry_run);
}

Result Generate(Invocation& invocation) {
  Path dataset;
  GenerateOptions options;
  Flags& flags = invocation.flags();
  flags.Section("Graph");
  flags.Number("--scale", options.scale, "1 is the size of ogbn-papers100M: 111M nodes, 70 GB");
  flags.Number("--dim", options.feature_dim, "Feature columns");
  flags.Number("--seed", options.seed, "Decides the graph");
  AddDatasetFlags(flags, dataset, options);
  Engine& engine = invocation.Start();
  return ResultOf(invocation, engine.Generate(dataset, options, invocation.hooks()),
                  options.dry_run);
}

}  // namespace sluice::cli
