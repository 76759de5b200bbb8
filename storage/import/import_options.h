// The option tables of `import` and `generate`.
#pragma once

#include "sluice/dataset.h"
#include "storage/format/option_table.h"

namespace sluice {

OptionTable OptionTableOf(ImportOptions& options);
OptionTable OptionTableOf(GenerateOptions& options);

// Throws kUsage, naming the flag, if an option is out of range or options disagree.
void CheckOptions(const ImportOptions& options, bool needs_graph = true);

// Whether the splits come from --train, --valid or --test.
inline bool HasSplitLists(const ImportOptions& options) {
  return !options.train.empty() || !options.valid.empty() || !options.test.empty();
}

// Throws kUsage, "--flag does not go with <typed>", for an option that only a graph of one type
// has.
void RefuseFlagsOfOneType(const ImportOptions& options, std::string_view typed);

}  // namespace sluice
