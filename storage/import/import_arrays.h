#pragma once

#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

// Imports a graph from memory, as Import does from files. It cannot be resumed.
ImportReport ImportArrays(const Resources& resources, const Path& dataset,
                          const GraphArrays& arrays, ImportOptions options);

}  // namespace sluice
