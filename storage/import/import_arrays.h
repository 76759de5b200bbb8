#pragma once

#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

// As Import, but it cannot be resumed.
ImportReport ImportArrays(const Resources& resources, const Path& dataset,
                          const GraphArrays& arrays, ImportOptions options);

}  // namespace sluice
