// The option table of `shard`.
#pragma once

#include "storage/format/option_table.h"

namespace sluice {

OptionTable OptionTableOf(ShardOptions& options);

}  // namespace sluice
