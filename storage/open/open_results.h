// Chooses the writer for a file of results, by the ending of its name.
#pragma once

#include <cstdint>
#include <memory>

#include "storage/output/result_file.h"

namespace sluice {

bool IsParquetName(const Path& path);
// Whether `path` ends in .part, or in .part.N as gpmetis names its own.
bool IsMetisPartName(const Path& path);

// Throws kUsage if the path's ending is no format for these results, or if the path is taken and
// `force` is not set.
void CheckResultFile(FileSystem& fs, const ResultSpec& spec, bool force);

uint64_t ResultFileFootprint(const ResultSpec& spec);

// Starts a file of results. `spec` outlives the file.
std::unique_ptr<ResultFile> CreateResultFile(const Resources& resources, const ResultSpec& spec);

}  // namespace sluice
