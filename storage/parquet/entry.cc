// The entry point of the Parquet module.
#include "storage/base/module.h"
#include "storage/parquet/functions.h"

namespace sluice {
namespace {

constexpr ParquetFunctions kFunctions{OpenParquetTable, ParquetResultsFootprint,
                                      CreateParquetResults, ParquetRowsFootprint,
                                      CreateParquetRows};

}  // namespace
}  // namespace sluice

SLUICE_MODULE(sluice::kFunctions)
