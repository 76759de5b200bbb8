#pragma once

#include <map>
#include <string>

#include "sluice/dataset.h"
#include "tools/cli/flags.h"

namespace sluice::cli {

// Everything that says what `import` reads and how.
void AddInputFlags(Flags& flags, ImportOptions& options);

// --format, --separator and the like. A value is for every input, unless it starts with the name of
// one, as in "labels=no".
void AddReadFlags(Flags& flags, const std::map<std::string, ReadOptions*>& inputs);

}  // namespace sluice::cli
