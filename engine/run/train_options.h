// The option table of `train`, and the rules among its options.
#pragma once

#include "engine/run/options.h"

namespace sluice {

OptionTable OptionTableOf(TrainOptions& options);

// Throws kUsage, naming the flag, if an option is out of range or options disagree.
void CheckOptions(const TrainOptions& options);

// What kAutoWeightDecay stands for, with that many training labels.
double AutoWeightDecay(const TrainOptions& options, uint64_t labels, bool typed = false);

// Replaces each kAuto but the metric's by what it stands for on this data set, makes the paths
// absolute, and throws if the data set does not suit the options.
TrainOptions ResolveDefaults(TrainOptions options, const std::filesystem::path& folder,
                             const DatasetInfo& info);

// Gives the saved experimental layer in `options` the functions of `layer`. Throws kUsage unless
// the two are alike.
void GiveLayer(const std::optional<ExperimentalLayer>& layer, TrainOptions& options);

// The most parts that share a step with Sync::kMixed: options.mix, or what 0 stands for.
uint32_t MixFor(const TrainOptions& options);

// Where `given` leaves the choice open, `resolved` gets the rule and mix of the run that it
// resumes.
void KeepSync(const TrainOptions& saved, const TrainOptions& given, TrainOptions& resolved);

}  // namespace sluice
