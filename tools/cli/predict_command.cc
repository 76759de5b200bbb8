// The commands that write what a run has learnt.
#include <algorithm>

#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

// `flags` set `options`.
Result Run(Invocation& invocation, PredictOptions& options, std::vector<Flag> flags) {
  Path run;
  // A host that names no file gets the rows.
  std::ranges::find(flags, "--out", &Flag::name)->required = !invocation.hosted();
  invocation.flags().Require(PathFlag("RUN", run, "From `sluice train` or `sluice embed`"));
  invocation.flags().Add(flags);
  invocation.AddDeviceFlags();
  Engine& engine = invocation.Start();
  options.in_memory = options.out.empty();
  PredictReport report = engine.Predict(run, options, invocation.hooks());
  Result result{.json = {{"nodes", report.nodes}}, .table = std::move(report.table)};
  result.Line(options.pairs.empty() ? "nodes" : "pairs", FormatCount(report.nodes));
  if (!options.dry_run) {
    result.Line("written to", options.out.string());
    Result profile;
    Describe(report.profile, profile);
    result.json.update(profile.json);
    if (report.profile.compute_seconds > 0) result.text += profile.text;
    invocation.AddCost(result);
  }
  Describe(report.plan, options.dry_run, result);
  return result;
}

}  // namespace

Result Predict(Invocation& invocation) {
  PredictOptions options;
  return Run(invocation, options, FlagsOf(options));
}

Result Export(Invocation& invocation) {
  PredictOptions options{.embeddings = true};
  std::vector<Flag> flags = FlagsOf(options);
  std::erase_if(flags, [](const Flag& flag) {
    return flag.section != "Output" && flag.name != "--type" && flag.name != "--at";
  });
  return Run(invocation, options, std::move(flags));
}

}  // namespace sluice::cli
