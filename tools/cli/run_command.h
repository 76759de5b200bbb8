// What `train` and `embed` share.
#pragma once

#include "tools/cli/invocation.h"

namespace sluice::cli {

// Parses the flags into `options`, and returns the report of `job`, which the ranks do together.
// With --resume, the flags go over the run's own options, which saved(run) finds.
template <typename Options, typename Report, typename Saved>
Report RunTogether(Invocation& invocation, Options& options,
                   Report (Engine::*job)(const Dataset&, const Options&, const Hooks&),
                   const Saved& saved) {
  Path dataset;
  invocation.flags().Require(
      PathFlag("DATASET", dataset, "From `sluice import` or `sluice generate`"));
  invocation.flags().Add(FlagsOf(options));
  invocation.AddNetworkFlags(/*listens=*/false);
  Engine& engine = invocation.Start();
  if (options.resume && engine.rank() == 0 && engine.IsRun(options.out)) {
    options = saved(engine.OpenRun(options.out));
    invocation.ParseAgain();
  }
  try {
    // The job opens the data set itself, so that if one rank cannot, the others hear why.
    return (engine.*job)({.folder = dataset}, options, invocation.hooks());
  } catch (const Error& error) {
    if (engine.rank() > 0 && engine.RankZeroKnows()) throw LeftToRankZero(error);
    throw;
  }
}

}  // namespace sluice::cli
