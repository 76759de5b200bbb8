// What `train` and `embed` share.
#pragma once

#include "tools/cli/invocation.h"

namespace sluice::cli {

// The counts of a typed data set. None for any other folder: the job says what is wrong with it.
inline std::optional<DatasetInfo> TypedInfo(const Engine& engine, const Path& dataset) try {
  DatasetInfo info = engine.Open(dataset).info;
  return info.typed ? std::optional(std::move(info)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

// Parses the flags into `options`, and returns the report of `job`, which the ranks do together.
// With --resume, the flags go over the run's own options, which saved(run) finds. Otherwise
// they go over DefaultsFor the data set.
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
  } else if constexpr (std::same_as<Options, TrainOptions>) {
    if (const std::optional<DatasetInfo> info = TypedInfo(engine, dataset)) {
      options = DefaultsFor(*info);
      invocation.ParseAgain();
    }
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
