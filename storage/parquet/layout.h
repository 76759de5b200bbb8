// The fields of a Parquet file.
#pragma once

#include "storage/input/table_layout.h"

namespace parquet {
class FileMetaData;
}

namespace sluice {

TableLayout LayoutOfParquet(const parquet::FileMetaData& metadata);

}  // namespace sluice
