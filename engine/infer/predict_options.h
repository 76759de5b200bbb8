// The option table of `predict` and `export`. What suits a kind of run is checked with that run.
#pragma once

#include "storage/format/option_table.h"

namespace sluice {

OptionTable OptionTableOf(PredictOptions& options);

}  // namespace sluice
