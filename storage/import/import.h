#pragma once

#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

// Makes the data set `dataset` from a user's files. Its bytes depend on the files and the options,
// never on the budget or the threads. It appears whole or not at all.
ImportReport Import(const Resources& resources, const Path& dataset, const ImportOptions& options);

}  // namespace sluice
