#pragma once

#include <map>
#include <string>

#include "sluice/formats.h"
#include "storage/format/option_table.h"

namespace sluice {

// Adds --format, --separator and the like, for the files that `inputs` names. A value is for all of
// them, unless it starts with the name of one, as in "labels=no".
void AddReadRows(OptionTable& table, const std::map<std::string, ReadOptions*>& inputs,
                 Effect effect);

// Throws kUsage, naming the flag, if an option is out of range or options disagree.
void CheckOptions(const ReadOptions& options);

}  // namespace sluice
