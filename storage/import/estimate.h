#pragma once

#include "storage/import/plan.h"

namespace sluice {

// Estimates what importing would make and need, from the headers and the first rows of the edges
// and the features. It writes nothing. Counts are before duplicates are dropped; labels are taken
// to be classes, and splits are not counted.
ImportReport EstimateImport(const Resources& resources, const ImportPlan& plan);

}  // namespace sluice
