// When the messages of a run on a data set of triples depend on their edges' relations.
#pragma once

#include "sluice/dataset.h"
#include "sluice/train.h"

namespace sluice {

// Sets ModelOptions::relations, and for R-GCN ModelOptions::bases, where they are unset. Throws
// kUsage if they ask for what the data set or the model lacks.
void ResolveRelations(TrainOptions& options, const DatasetInfo& info);

// Throws kUsage if `options` ask for relations beside something that cannot carry them.
void CheckRelations(const TrainOptions& options);

}  // namespace sluice
