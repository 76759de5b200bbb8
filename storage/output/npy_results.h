#pragma once

#include "storage/output/result_file.h"

namespace sluice {

inline constexpr uint64_t kNpyResultsBytes = KiB(256);

// Predictions are an array of records with the fields node, prediction and score. Embeddings are a
// float32 matrix; unless row i is node i, their ids go in a second array, at IdsPathOf.
std::unique_ptr<ResultFile> CreateNpyResults(const Resources& resources, const ResultSpec& spec);

// The file for the ids of `path`: "out.ids.npy" for "out.npy".
Path IdsPathOf(Path path);

}  // namespace sluice
