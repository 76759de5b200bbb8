// The option table of `serve`.
#pragma once

#include "storage/format/option_table.h"

namespace sluice {

OptionTable OptionTableOf(ServeOptions& options);

}  // namespace sluice
