// What making a data set needs, checked before the work starts.
#pragma once

#include <cstdint>

#include "storage/format/manifest.h"
#include "storage/resources.h"

namespace sluice {

// A column costs a cell, a name, its statistics, and a value in each of a few buffers.
inline constexpr uint64_t kBytesPerFeatureColumn = 512;

// The least working memory of any stage, for rows of `feature_dim` values.
uint64_t LeastImportMemory(uint64_t feature_dim);

// The size on disk of the files that `manifest` calls for.
uint64_t DatasetBytes(const Manifest& manifest);

// Throws if the disk that will hold `dataset` has less than `bytes` free.
void RequireDiskSpace(FileSystem& fs, const Path& dataset, uint64_t bytes);

}  // namespace sluice
