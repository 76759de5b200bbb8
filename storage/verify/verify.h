#pragma once

#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

// Reads every byte of a data set once, and checks its checksums and the rules of docs/format.md.
// Throws kDamaged, naming the file, at the first fault.
VerifyReport VerifyDataset(const Resources& resources, const Path& dataset);

}  // namespace sluice
