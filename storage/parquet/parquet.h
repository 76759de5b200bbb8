// Parquet, through Apache Arrow's library. It is a module, which on_demand.cc loads.
#pragma once

#include <cstdint>
#include <memory>

#include "storage/input/table.h"
#include "storage/output/result_file.h"

namespace sluice {

// Throws kUsage, naming `path`, if the module cannot be loaded, as do the functions below.
void RequireParquet(const Path& path);

// Reads a file as a table, whose columns are those of table_layout.h. It works a page at a time, so
// a row group may be larger than the budget. See TableRequest for `time_cells`.
std::unique_ptr<Table> OpenParquetTable(const Resources& resources, const Path& path,
                                        bool time_cells = false);

// A writer of results, and its memory. The columns are node, prediction and score; or node and a
// list, embedding.
uint64_t ParquetResultsFootprint(const ResultSpec& spec);
std::unique_ptr<ResultFile> CreateParquetResults(const Resources& resources,
                                                 const ResultSpec& spec);

}  // namespace sluice
