#include "storage/base/fail.h"
#include "storage/parquet/parquet.h"
#include "storage/parquet/row_writer.h"

namespace sluice {
namespace {

[[noreturn]] void FailNoParquet(const Path& path) {
  Fail(ErrorKind::kUsage,
       "{}: this build has no Parquet; use CSV, or build with -DSLUICE_PARQUET=ON", path.string());
}

}  // namespace

void RequireParquet(const Path& path) { FailNoParquet(path); }

std::unique_ptr<Table> OpenParquetTable(const Resources& /*resources*/, const Path& path,
                                        bool /*time_cells*/) {
  FailNoParquet(path);
}

uint64_t ParquetResultsFootprint(const ResultSpec& spec) { FailNoParquet(spec.path); }

std::unique_ptr<ResultFile> CreateParquetResults(const Resources& /*resources*/,
                                                 const ResultSpec& spec) {
  FailNoParquet(spec.path);
}

uint64_t ParquetRowsFootprint(size_t /*columns*/) { return 0; }

std::unique_ptr<RowWriter> CreateParquetRows(const Resources& /*resources*/, const Path& path,
                                             std::span<const WrittenColumn> /*columns*/) {
  FailNoParquet(path);
}

}  // namespace sluice
