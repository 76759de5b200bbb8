// The first step of planning, which opens no file: what the schema says of each set, task and
// table.
#pragma once

#include "storage/relational/tables_plan.h"

namespace sluice {

// Fills the plan's sets, tables and task schemas, except for an import's fields and the forms of
// labels. In an append, what the schema leaves out is as in the parent, and what it says otherwise
// throws kInput.
void DescribeSets(TablesPlan& plan);

}  // namespace sluice
