// What `train` and `embed` share.
#pragma once

#include "tools/cli/invocation.h"

namespace sluice::cli {

// For a flag whose value is HOST:PORT,... or @FILE.
Flags::Setter ServersInto(std::vector<std::string>& list);

template <typename Options>
void AddRunFlags(Flags& flags, Path& dataset, Options& options) {
  flags.Section("Run");
  flags.File("DATASET", dataset, "From `sluice import` or `sluice generate`");
  flags.Require("DATASET");
  flags.File("--out", options.out, "The folder for weights, checkpoints and metrics");
  flags.Require("--out");
  flags.Switch("--resume", options.resume,
               "Continue the run in --out, with its settings; start it if there is none");
  flags.Switch("--force", options.force, "Replace the run in --out");
  flags.Switch("--dry-run", options.dry_run, "Print the plan, and write nothing");
  flags.Number("--checkpoint-seconds", options.checkpoint_seconds,
               "Between checkpoints within an epoch");
  flags.File("--init-from", options.init_from,
             "A run to start from; nodes are matched by their ids");
}

void AddTableFlags(Flags& flags, Optimiser& optimiser, TableOptions& table);

// Returns job(), which the ranks do together. It opens the data set itself, so that if one rank
// cannot, the others hear why.
template <typename Job>
auto RunOrLeave(const Engine& engine, const Job& job) {
  try {
    return job();
  } catch (const Error& error) {
    if (engine.rank() > 0 && engine.RankZeroKnows()) throw LeftToRankZero(error);
    throw;
  }
}

}  // namespace sluice::cli
