// Chooses the reader for a file of input.
#pragma once

#include <memory>

#include "storage/input/table.h"

namespace sluice {

// Detects the format of `source`, unless the request gives it. Ragged rows go to `check`.
std::unique_ptr<Table> OpenTable(const Resources& resources, const Source& source,
                                 const TableRequest& request, DataCheck& check);

// A file of one column, a cell at a time, for reading in step with another file.
class ColumnCursor {
 public:
  ColumnCursor(const Resources& resources, const Source& source, DataCheck& check);

  // The next cell, valid until the call after, or null at the end.
  const Cell* Next();
  // The line of the cell that Next last gave.
  uint64_t line() const { return batch_.lines[next_ - 1]; }
  const TableInfo& info() const { return table_->info(); }

 private:
  std::unique_ptr<Table> table_;
  CellBatch batch_;
  size_t next_ = 0;
};

}  // namespace sluice
