// What `train` and `embed` share.
#pragma once

#include <set>

#include "tools/cli/invocation.h"

namespace sluice::cli {

// The counts of a data set. Empty for any other folder: the job says what is wrong with it.
inline DatasetInfo InfoOrNothing(const Engine& engine, const Path& dataset) try {
  return engine.Open(dataset).info;
} catch (const Error&) {
  return {};
}

// Makes `flags` add their names to `given` as they are set.
inline std::vector<Flag> Noting(std::vector<Flag> flags, std::set<std::string>& given) {
  for (Flag& flag : flags) {
    flag.set = [&given, name = flag.name, set = flag.set](std::string_view text) {
      given.insert(name);
      set(text);
    };
  }
  return flags;
}

inline TrainChoices ChoicesOf(const TrainOptions& options, const std::set<std::string>& given) {
  TrainChoices choices{
      .target = options.target, .decoder = options.link.decoder, .loss = options.link.loss};
  if (given.contains("--model")) choices.model = options.model.kind;
  if (given.contains("--fanout")) choices.fanout = options.model.fanout;
  return choices;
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
  std::set<std::string> given;
  invocation.flags().Add(Noting(FlagsOf(options), given));
  invocation.AddNetworkFlags(/*listens=*/false);
  Engine& engine = invocation.Start();
  if (options.resume && engine.rank() == 0 && engine.IsRun(options.out)) {
    options = saved(engine.OpenRun(options.out));
    invocation.ApplyFlags();
  } else if constexpr (std::same_as<Options, TrainOptions>) {
    const DatasetInfo info = InfoOrNothing(engine, dataset);
    if (info.typed || options.model.kind == ModelKind::kLightGcn) {
      options = DefaultsFor(info, ChoicesOf(options, given));
      invocation.ApplyFlags();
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
