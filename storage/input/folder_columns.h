#pragma once

#include <memory>
#include <vector>

#include "storage/input/table.h"

namespace sluice {

// `table`, which has headers, with a last column for each of `values` that it lacks.
std::unique_ptr<Table> WithFolderColumns(BufferManager& memory, std::unique_ptr<Table> table,
                                         std::vector<FolderValue> values);

}  // namespace sluice
