// The option table of `partition`.
#pragma once

#include "storage/format/option_table.h"

namespace sluice {

OptionTable OptionTableOf(PartitionOptions& options);

}  // namespace sluice
