// A copy of a data set's ids in a folder of its own, which stays readable once the data set is
// gone.
#pragma once

#include "sluice/dataset.h"
#include "storage/dataset/graph.h"

namespace sluice {

// Creates `folder`. Its buffers take about 2 MiB.
void SaveIdMap(const Resources& resources, const Graph& graph, const Path& folder);

// Opens the copy in `folder`, which lacks IdMap::ordinals.
IdMap OpenSavedIdMap(const Resources& resources, const Path& folder);

// Reads every file of the copy, and counts them in `report`.
void VerifySavedIdMap(const Resources& resources, const Path& folder, VerifyReport& report);

}  // namespace sluice
