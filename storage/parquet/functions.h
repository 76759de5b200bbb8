// What the Parquet module gives the library.
#pragma once

#include "storage/parquet/parquet.h"
#include "storage/parquet/row_writer.h"

namespace sluice {

struct ParquetFunctions {
  decltype(&OpenParquetTable) open_table;
  decltype(&ParquetResultsFootprint) results_footprint;
  decltype(&CreateParquetResults) create_results;
  decltype(&ParquetRowsFootprint) rows_footprint;
  decltype(&CreateParquetRows) create_rows;
};

}  // namespace sluice
