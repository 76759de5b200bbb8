// One column of one row group, as cells.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "storage/input/typed_column.h"
#include "storage/io/file_system.h"
#include "storage/memory/buffer_manager.h"

namespace parquet {
class ColumnReader;
}

namespace sluice {

// A column that decodes a page at a time. `name` is for messages. See TableRequest for
// `time_cells`.
std::unique_ptr<TypedColumn> DecodeColumn(const std::shared_ptr<parquet::ColumnReader>& reader,
                                          std::string name, bool time_cells);

// Decodes all `rows` of `column` to the end of `file`, and returns a column that reads them back
// through a buffer of `buffer_bytes`. An open page and its dictionary cost megabytes, so this is
// how a table of thousands of columns fits a budget.
std::unique_ptr<TypedColumn> SpillColumn(BufferManager& memory, TypedColumn& column, uint64_t rows,
                                         File& file, size_t buffer_bytes);

}  // namespace sluice
