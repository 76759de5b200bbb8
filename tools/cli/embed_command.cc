#include "tools/cli/commands.h"
#include "tools/cli/run_command.h"

namespace sluice::cli {
namespace {

void Describe(const EmbedPlan& plan, bool show, Result& result) {
  result.json["plan"] = {{"minimum_memory", plan.minimum_memory},
                         {"scratch_bytes", plan.scratch_bytes},
                         {"walks", plan.walks},
                         {"sweeps", plan.sweeps},
                         {"blocks", plan.blocks},
                         {"pages", plan.pages}};
  if (plan.sweeps > 0) {
    result.Line("sweeps",
                fmt::format("{} in an epoch, of {} blocks past {} pages", FormatCount(plan.sweeps),
                            FormatCount(plan.blocks), FormatCount(plan.pages)));
  }
  if (!show) return;
  result.LeastMemory(plan.minimum_memory);
  result.Line("scratch space", FormatBytes(plan.scratch_bytes));
}

void Describe(const EmbedProfile& profile, Result& result) {
  result.json["profile"] = {{"walking_seconds", profile.walking_seconds},
                            {"dealing_seconds", profile.dealing_seconds},
                            {"training_seconds", profile.training_seconds},
                            {"paging_wait_seconds", profile.paging_wait_seconds},
                            {"checkpoint_seconds", profile.checkpoint_seconds}};
  std::string times = fmt::format(
      "walking {}, training {}, checkpoints {}", FormatDuration(profile.walking_seconds),
      FormatDuration(profile.training_seconds), FormatDuration(profile.checkpoint_seconds));
  if (profile.dealing_seconds > 0) {
    times += fmt::format(", dealing pairs {}, waiting for pages {}",
                         FormatDuration(profile.dealing_seconds),
                         FormatDuration(profile.paging_wait_seconds));
  }
  result.Line("time", times);
}

}  // namespace

Result Embed(Invocation& invocation) {
  EmbedOptions options;
  const EmbedReport report =
      RunTogether(invocation, options, &Engine::Embed,
                  [](const RunInfo& run) { return run.embed.value_or(EmbedInfo()).options; });
  Result result;
  if (!options.dry_run) {
    Describe(report, result);
    result.json["resumed_at_pair"] = report.resumed_at_pair;
    Describe(report.profile, result);
  }
  Describe(report.table, result);
  Describe(report.plan, options.dry_run, result);
  if (!options.dry_run) invocation.AddCost(result);
  return result;
}

}  // namespace sluice::cli
