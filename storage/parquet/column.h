// One column of one row group, as cells.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "storage/input/cell.h"
#include "storage/io/file_system.h"
#include "storage/memory/buffer_manager.h"

namespace parquet {
class ColumnReader;
}

namespace sluice {

// Holds the text and the lists of one batch.
class CellArena {
 public:
  explicit CellArena(BufferManager& memory) : memory_(memory) {}

  Cell Keep(std::string_view text);
  Cell Keep(std::span<const Cell> list);
  std::span<Cell> NewList(size_t size, const Cell& fill);
  void Clear();
  size_t bytes() const { return bytes_; }

 private:
  std::byte* Take(size_t bytes);

  BufferManager& memory_;
  std::vector<Buffer> chunks_;
  size_t used_ = 0;  // The bytes in use in the last buffer.
  size_t bytes_ = 0;
};

class ParquetColumn {
 public:
  virtual ~ParquetColumn() = default;

  // Puts the next `rows` cells at out[0], out[stride] and so on.
  virtual void Read(size_t rows, Cell* out, size_t stride, CellArena& arena) = 0;
};

// A column that decodes a page at a time. `name` is for messages. See TableRequest for
// `time_cells`.
std::unique_ptr<ParquetColumn> DecodeColumn(const std::shared_ptr<parquet::ColumnReader>& reader,
                                            std::string name, bool time_cells);

// Spark ML's vectors as lists, whether a row is sparse or dense. `members` are the columns type,
// size, indices and values. `name` and `first_row` are for messages.
std::unique_ptr<ParquetColumn> JoinSparkVector(std::vector<std::unique_ptr<ParquetColumn>> members,
                                               std::string name, uint64_t first_row);

// The integers start + row * step, from `first_row`.
std::unique_ptr<ParquetColumn> CountRange(int64_t start, int64_t step, uint64_t first_row);

// Decodes all `rows` of `column` to the end of `file`, and returns a column that reads them back
// through a buffer of `buffer_bytes`. An open page and its dictionary cost megabytes, so this is
// how a table of thousands of columns fits a budget.
std::unique_ptr<ParquetColumn> SpillColumn(BufferManager& memory, ParquetColumn& column,
                                           uint64_t rows, File& file, size_t buffer_bytes);

}  // namespace sluice
