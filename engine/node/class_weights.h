#pragma once

#include <cstdint>
#include <vector>

#include "engine/node/label_summary.h"
#include "sluice/train.h"

namespace sluice {

// The weights that `wanted` gives by name: one for each class, or none if all are 1. Throws kUsage
// for a label that the data set lacks.
std::vector<float> NamedClassWeights(const Resources& resources, const Examples& examples,
                                     const ClassWeights& wanted);

// Weights that even out the training labels. A class gets labelled nodes / (classes that occur *
// the class's nodes). One of several labels gets its negatives / positives.
std::vector<float> BalancedClassWeights(const LabelSummary& summary);

}  // namespace sluice
