// The option table of `embed`.
#pragma once

#include "storage/format/option_table.h"

namespace sluice {

OptionTable OptionTableOf(EmbedOptions& options);

// Whether each order of LINE makes half of a vector.
inline bool InHalves(const EmbedOptions& options) {
  return options.method == EmbedMethod::kLine && options.order == LineOrder::kBoth;
}

}  // namespace sluice
