#include <fmt/format.h>

#include "tools/cli/commands.h"
#include "tools/cli/run_command.h"

namespace sluice::cli {
namespace {

void Describe(const LinkCounts& links, Result& result) {
  result.json["links"] = {{"train", links.train},
                          {"valid", links.valid},
                          {"test", links.test},
                          {"hidden_edges", links.hidden_edges}};
  result.json["unseen_links"] = {{"valid", links.unseen_valid}, {"test", links.unseen_test}};
  if (links.unseen_test == 0) return;
  result.Line("unseen",
              fmt::format("{} of {} test links have an end with no training link, and are misses",
                          FormatCount(links.unseen_test), FormatCount(links.test)));
}

void Describe(const StrategyAdvice& advice, Result& result) {
  result.json["suits"] = {{"strategy", Name(advice.strategy)},
                          {"exact_bytes", advice.exact_bytes},
                          {"partition_bytes", advice.partition_bytes}};
  result.Line("suits", "--strategy " + std::string(Name(advice.strategy)) + ": " + advice.reason);
}

}  // namespace

Result Train(Invocation& invocation) {
  TrainOptions options;
  invocation.AddDeviceFlags();
  // The engine restores a resumed run's mix, so that no error names a flag that was not given.
  const TrainReport report =
      RunTogether(invocation, options, &Engine::Train, [](const RunInfo& run) {
        TrainOptions saved = run.options;
        saved.mix = 0;
        return saved;
      });
  Result result;
  if (!options.dry_run) {
    Describe(report, result);
    result.json["resumed_at_step"] = report.resumed_at_step;
    if (report.links.train > 0) Describe(report.links, result);
    Describe(report.profile, result);
  }
  Describe(report.table, result);
  if (!options.dry_run) invocation.AddCost(result);
  Describe(report.plan, options.dry_run, result);
  if (report.suits) Describe(*report.suits, result);
  if (report.traffic.ranks > 0) Describe(report.traffic, result);
  return result;
}

}  // namespace sluice::cli
