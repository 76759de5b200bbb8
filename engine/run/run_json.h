// A run's settings and progress as JSON. The parsers throw kDamaged, naming `path`.
#pragma once

#include "engine/run/run_state.h"
#include "storage/format/sealed_json.h"

namespace sluice {

Json ToJson(const RunConfig& config);
RunConfig ParseRunConfig(const Path& path, const Json& json);

// `index` counts from 0.
Json ToJson(const EpochReport& epoch, size_t index);
EpochReport ParseEpoch(const Json& json);

Json ToJson(const Evaluation& evaluation);
Evaluation ParseEvaluation(const Json& json);

// What goes with the best epoch's weights, in the notes of both the model and the checkpoint.
Json BestModelNote(const RunProgress& progress);
std::optional<RareClass> ParseRareClass(const Json& note);
void NoteTrainedNodes(const std::optional<FileRecord>& record, Json& note);
std::optional<FileRecord> ParseTrainedNodes(const Json& note);

// It leaves out the epochs before `first_epoch`.
Json ToJson(const RunProgress& progress, size_t first_epoch = 0);
RunProgress ParseRunProgress(const Path& path, const Json& json);

// Throws kUsage, naming the flag, if `wanted` differs from `saved` in anything but when to stop.
void CheckSameRun(const Path& run, const Json& saved, const Json& wanted);
// Gives the run's experimental layer the functions of `layer`. Throws kUsage unless they are alike.
void GiveLayer(const std::optional<ExperimentalLayer>& layer, RunConfig& config);

void CheckEpochsLeft(const Path& run, size_t begun, uint32_t epochs);

}  // namespace sluice
