#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "storage/import/spool.h"

namespace sluice {

// Collects rows for the spool's current section, and hands them over in batches.
class RowBuffer {
 public:
  RowBuffer(BufferManager& memory, SpoolWriter& spool, const TableInfo& table)
      : spool_(spool),
        table_(table),
        shape_(spool.section()),
        lines_(memory.AllocateArray<uint64_t>(
            CeilDiv(KiB(128),
                    (shape_.ids_per_row * sizeof(Cell)) + shape_.value_bytes + sizeof(uint64_t)),
            "rows")),
        ids_(memory.AllocateArray<Cell>(lines_.size() * shape_.ids_per_row, "rows")),
        values_(memory.Allocate(lines_.size() * shape_.value_bytes, "rows")) {}

  // The next row's ids and values. Fill them in, then Keep the row or fill them in again.
  Cell* ids() const { return ids_.data() + (size_ * shape_.ids_per_row); }
  template <typename T>
  T* values() const {
    return reinterpret_cast<T*>(values_.data() + (size_ * shape_.value_bytes));
  }

  void Keep(uint64_t line) {
    lines_[size_++] = line;
    if (size_ == lines_.size()) Flush();
  }

  // Keeps the row, in a section whose values, if it has any, are of four bytes.
  void Keep(uint64_t line, uint32_t value) {
    if (shape_.value_bytes > 0) *values<uint32_t>() = value;
    Keep(line);
  }

  // Hands the rows over. Call it before the text that the ids point to goes.
  void Flush() {
    const SpoolWriter::Rows rows{lines_.span().first(size_),
                                 ids_.span().first(size_ * shape_.ids_per_row),
                                 values_.span().first(size_ * shape_.value_bytes)};
    spool_.Add(table_, {&rows, 1});
    size_ = 0;
  }

 private:
  SpoolWriter& spool_;
  const TableInfo& table_;
  Section shape_;
  Array<uint64_t> lines_;
  Array<Cell> ids_;
  Buffer values_;
  size_t size_ = 0;
};

}  // namespace sluice
