#include <algorithm>
#include <numeric>

#include "storage/table/learned_table.h"

namespace sluice {

uint64_t Lease::Footprint(const TableShape& shape, TableHome home, uint64_t most_rows) {
  return ChargeFor<uint64_t>(most_rows) + ((home == TableHome::kServers ? 2 : 1) *
                                           BufferManager::Charge(most_rows * shape.row_bytes()));
}

uint64_t Lease::MostRowsWithin(const TableShape& shape, TableHome home, uint64_t bytes) {
  return MostWithin(bytes / shape.row_bytes(), bytes,
                    [&](uint64_t rows) { return Footprint(shape, home, rows); });
}

Lease::Lease(BufferManager& memory, LearnedTable& table, uint64_t most_rows)
    : table_(&table),
      stride_(table.shape().stride()),
      ids_(memory.AllocateArray<uint64_t>(most_rows, "the table's buffer")),
      rows_(memory.AllocateArray<float>(most_rows * stride_, "the table's buffer")),
      as_read_(memory.AllocateArray<float>(table.home() == TableHome::kServers ? rows_.size() : 0,
                                           "the table's buffer")) {}

void Lease::Borrow(size_t count) {
  count_ = 0;
  table_->Read(id_space().first(count), rows());
  if (as_read_.size() > 0) std::copy_n(rows(), count * stride_, as_read_.data());
  count_ = count;
}

void Lease::Borrow(Range rows) {
  std::iota(ids_.begin(), ids_.begin() + rows.size(), rows.begin);
  Borrow(rows.size());
}

void Lease::Return() { table_->WriteBack(ids(), rows(), as_read_.data()); }

}  // namespace sluice
