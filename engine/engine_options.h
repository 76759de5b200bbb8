// The option table of the resources and devices that every job shares.
#pragma once

#include "storage/format/option_table.h"

namespace sluice {

OptionTable OptionTableOf(EngineOptions& options);

}  // namespace sluice
