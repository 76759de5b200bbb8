// Rows that are written as well as read, wherever they live.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>

#include "storage/resources.h"
#include "storage/table/table_shape.h"

namespace sluice {

// A list of rows ascends strictly. Calls may come from any thread, and run one at a time.
class LearnedTable {
 public:
  using RowIds = std::span<const uint64_t>;

  LearnedTable(const TableShape& shape, TableHome home) : shape_(shape), home_(home) {}
  virtual ~LearnedTable() = default;

  const TableShape& shape() const { return shape_; }
  TableHome home() const { return home_; }

  // All the rows, to work on in place. Null unless the table's home is memory.
  virtual float* resident() { return nullptr; }

  // Copies the rows of `ids` to `rows`, packed, with shape().stride() floats for each.
  virtual void Read(RowIds ids, float* rows) = 0;

  // Stores the rows of `ids`. Others may have changed a table on servers meanwhile, so such a table
  // adds `rows` less `as_read`. The other homes ignore `as_read`, and keep `rows`.
  virtual void WriteBack(RowIds ids, const float* rows, const float* as_read) = 0;

  // Saves a checkpoint, as LearnedTableFile::Save does. On servers, one trainer saves for all.
  virtual void Save(uint64_t checkpoint) = 0;
  virtual void Trim() {}

  // Fills in the bytes that have been read and written.
  void Record(TableReport& report) const {
    report.bytes_read = bytes_read_;
    report.bytes_written = bytes_written_;
  }

 protected:
  void CountRead(uint64_t bytes) { bytes_read_ += bytes; }
  void CountWritten(uint64_t bytes) { bytes_written_ += bytes; }

 private:
  TableShape shape_;
  TableHome home_;
  std::atomic<uint64_t> bytes_read_ = 0;
  std::atomic<uint64_t> bytes_written_ = 0;
};

// Opens a table whose `home` is memory or disk. See LearnedTableFile for `folder` and `checkpoint`.
std::unique_ptr<LearnedTable> OpenLocalTable(const Resources& resources, const TableShape& shape,
                                             TableHome home, const Path& folder,
                                             uint64_t checkpoint);
uint64_t LocalTableFootprint(const TableShape& shape, TableHome home);

// Room to work on some rows of a table, as a copy. What is not returned is dropped.
class Lease {
 public:
  static uint64_t Footprint(const TableShape& shape, TableHome home, uint64_t most_rows);
  static uint64_t MostRowsWithin(const TableShape& shape, TableHome home, uint64_t bytes);

  Lease(BufferManager& memory, LearnedTable& table, uint64_t most_rows);

  // Write the ids here, and then Borrow that many.
  std::span<uint64_t> id_space() const { return ids_.span(); }
  void Borrow(size_t count);
  void Borrow(Range rows);

  // Writes the borrowed rows back. The copies stay valid to read.
  void Return();

  LearnedTable::RowIds ids() const { return ids_.span().first(count_); }
  // The slot of the first id that is not below `id`.
  size_t SlotOf(uint64_t id) const { return std::ranges::lower_bound(ids(), id) - ids().begin(); }
  float* rows() const { return rows_.data(); }
  float* operator[](size_t slot) const { return &rows_[slot * stride_]; }

 private:
  LearnedTable* table_;
  size_t stride_;
  size_t count_ = 0;
  Array<uint64_t> ids_;
  Array<float> rows_;
  Array<float> as_read_;
};

}  // namespace sluice
