#pragma once

#include <cstddef>
#include <vector>

#include "storage/relational/tables_job.h"

namespace sluice {

// For each field of a node table: whether it repeats the labels of one of its type's tasks, and so
// is left out, with a notice. None is if the schema lists the features, or in an append, whose
// fields are the parent's. The type must be numbered.
std::vector<bool> FindCopiesOfLabels(const TablesJob& job, size_t table);

}  // namespace sluice
