// The library's side of Parquet: each function loads the module, and calls the one of its name
// there.
#include "storage/base/fail.h"
#include "storage/base/module.h"
#include "storage/parquet/functions.h"

namespace sluice {
namespace {

// `path` is the file that needs the module, for the message.
const ParquetFunctions& ParquetModule(const Path& path) {
  static const LoadedModule kModule = LoadModule("parquet");
  if (kModule.functions == nullptr) {
    Fail(ErrorKind::kUsage,
         "{}: needs Sluice's Parquet module, which {}; run `pip install --force-reinstall "
         "sluice-gnn`, or `make build` in a checkout, or use CSV",
         path.string(), kModule.why_not);
  }
  return *static_cast<const ParquetFunctions*>(kModule.functions);
}

}  // namespace

void RequireParquet(const Path& path) { ParquetModule(path); }

std::unique_ptr<Table> OpenParquetTable(const Resources& resources, const Path& path,
                                        bool time_cells) {
  return ParquetModule(path).open_table(resources, path, time_cells);
}

uint64_t ParquetResultsFootprint(const ResultSpec& spec) {
  return ParquetModule(spec.path).results_footprint(spec);
}

std::unique_ptr<ResultFile> CreateParquetResults(const Resources& resources,
                                                 const ResultSpec& spec) {
  return ParquetModule(spec.path).create_results(resources, spec);
}

uint64_t ParquetRowsFootprint(size_t columns) {
  return ParquetModule("--tables").rows_footprint(columns);
}

std::unique_ptr<RowWriter> CreateParquetRows(const Resources& resources, const Path& path,
                                             std::span<const WrittenColumn> columns) {
  return ParquetModule(path).create_rows(resources, path, columns);
}

}  // namespace sluice
