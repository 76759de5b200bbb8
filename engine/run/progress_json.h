// The progress of `train` as JSON, for checkpoints and for other ranks.
#pragma once

#include "engine/run/run_state.h"
#include "storage/format/sealed_json.h"

namespace sluice {

// An epoch's line in metrics.jsonl, and that with its validation loss. `index` counts from 0.
Json MetricsOf(const EpochReport& epoch, size_t index);
Json ToJson(const EpochReport& epoch, size_t index);
EpochReport ParseEpoch(const Json& json);

Json ToJson(const Evaluation& evaluation);
Evaluation ParseEvaluation(const Json& json);

// The progress as JSON, without the epochs before `first_epoch`.
Json ToJson(const RunProgress& progress, size_t first_epoch = 0);
// Reads what ToJson wrote. Throws kDamaged, naming `path`.
RunProgress ParseRunProgress(const Path& path, const Json& json);

}  // namespace sluice
