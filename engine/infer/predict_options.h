// The option tables of `predict`, `export` and `evaluate`. What suits a kind of run is checked with
// that run.
#pragma once

#include "storage/format/option_table.h"

namespace sluice {

OptionTable OptionTableOf(PredictOptions& options);
OptionTable OptionTableOf(EvaluateOptions& options);

}  // namespace sluice
