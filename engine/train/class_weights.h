#pragma once

#include <cstdint>
#include <vector>

#include "sluice/train.h"
#include "storage/format/stored_dataset.h"

namespace sluice {

// One for each class, or none if all are 1. Throws kUsage for a label that the data set lacks.
std::vector<float> NamedClassWeights(const Resources& resources, const StoredDataset& dataset,
                                     const ClassWeights& wanted);

// For classes: labelled nodes / (classes that occur * this one's nodes). For several labels:
// negatives / positives. It counts the training nodes, in a smallest scanner and kBalancingBytes.
std::vector<float> BalancedClassWeights(const Resources& resources, const StoredDataset& dataset);
inline constexpr uint64_t kBalancingBytes = MiB(2);

}  // namespace sluice
