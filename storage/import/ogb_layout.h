#pragma once

#include "storage/import/plan.h"

namespace sluice {

// `stem`.csv.gz as OGB ships it, or as a user has unpacked or converted it. Empty if there is none.
Path FindOgbTable(FileSystem& fs, const Path& stem);
// The folder under split/ that the options choose. Empty if there is none.
Path FindOgbSplit(FileSystem& fs, const ImportOptions& options);

// Fills `plan` from the Open Graph Benchmark folder that its options name, in the CSV layout or the
// binary one.
void PlanOgb(const Resources& resources, ImportPlan& plan);

}  // namespace sluice
