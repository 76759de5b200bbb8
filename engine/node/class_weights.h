#pragma once

#include <cstdint>
#include <vector>

#include "engine/node/label_summary.h"
#include "sluice/train.h"
#include "storage/dataset/graph.h"

namespace sluice {

// One for each class, or none if all are 1. Throws kUsage for a label that the data set lacks.
std::vector<float> NamedClassWeights(const Resources& resources, const Graph& dataset,
                                     const ClassWeights& wanted);

// For classes: labelled nodes / (classes that occur * this one's nodes). For several labels:
// negatives / positives.
std::vector<float> BalancedClassWeights(const LabelSummary& summary);

}  // namespace sluice
