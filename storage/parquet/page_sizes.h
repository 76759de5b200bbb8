// What it takes to hold the pages of a column open. Writers aim for pages of 1 MiB, but DuckDB's
// reach tens of MiB, and only each page's own header gives its size.
#pragma once

#include <cstdint>

#include "storage/io/file_system.h"

namespace parquet {
class ColumnChunkMetaData;
}

namespace sluice {

struct PageSizes {
  uint64_t largest_page = 0;  // The bytes of the largest page, unpacked.
  // The most bytes that Arrow's reader of the column holds, with its dictionary.
  uint64_t footprint = 0;
};

// Reads the headers of the chunk's pages. It stops at one that is damaged, which Arrow will report.
PageSizes MeasurePages(const File& file, const parquet::ColumnChunkMetaData& chunk);

}  // namespace sluice
