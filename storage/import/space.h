// What making a data set needs, checked before the work starts.
#pragma once

#include <cstdint>

#include "storage/dataset/manifest.h"
#include "storage/resources.h"

namespace sluice {

// A column costs a cell, a name, its statistics, and a value in each of a few buffers.
inline constexpr uint64_t kBytesPerFeatureColumn = 512;

// The memory for `count` names of columns, categories or classes, whose text comes to `bytes`: in
// the readers, in the import's state, and in the JSON of the journal and the schema.
constexpr uint64_t NameBytes(uint64_t count, uint64_t bytes) { return (640 * count) + (8 * bytes); }

// Names may take a third of the budget, since the ids may claim half. Throws unless `bytes` of
// them fit, with the budget that has room for `most`.
void RequireRoomForNames(const BufferManager& memory, uint64_t bytes, uint64_t most,
                         std::string_view what);

struct ImportJob;
// Charges the budget, until the import ends, for the names in the state and for `more` columns.
void HoldNames(const ImportJob& job, uint64_t more = 0);

// The least working memory of any stage, for rows of `feature_dim` values.
uint64_t LeastImportMemory(uint64_t feature_dim);

// The size on disk of the files that `manifest` calls for.
uint64_t DatasetBytes(const Manifest& manifest);

// Throws if the disk that will hold `dataset` has less than `bytes` free.
void RequireDiskSpace(FileSystem& fs, const Path& dataset, uint64_t bytes);

}  // namespace sluice
