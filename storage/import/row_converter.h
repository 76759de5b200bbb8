// Turns the cells of a table into rows of the spool's current section, on every thread.
//
// Nearly every row is *plain*: its ids and values convert with nothing to report, to mend or to
// remember, so any thread can do it. The other rows are left to the calling thread, which reads
// them in the order of their lines. So problems are found as if one thread had read every row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "storage/import/id_cells.h"
#include "storage/import/shards.h"
#include "storage/import/spool.h"

namespace sluice {

class RowConverter {
 public:
  struct Rules {
    IdCells* ids = nullptr;  // What reads the `id_columns`. Null if there are none.
    std::vector<size_t> id_columns;
    // Writes a row's values, or returns false if they are not plain. Many threads call it at once.
    std::function<bool(std::span<const Cell> row, std::byte* values)> read_plain_values;
    // Writes the ids and values of a row that is not plain, or returns false to drop the row.
    std::function<bool(std::span<const Cell> row, uint64_t line, Cell* ids, std::byte* values)>
        read_row;
  };

  RowConverter(const Resources& resources, SpoolWriter& spool, const TableInfo& table, Rules rules);

  // Converts the batch `first`, and then the rest of the table that `shards` has open. Returns how
  // many rows there were, dropped or not.
  uint64_t ReadTable(Shards& shards, const CellBatch& first);

 private:
  // The rows of one task. A *slot* is a row's place in `ids_` and `values_`.
  struct Slice {
    CellBatch rows;
    size_t first_slot = 0;
    size_t unusual = 0;  // How many rows are not plain. `unusual_` lists them from `first_slot` on.
    uint64_t smallest_id = UINT64_MAX;  // The least integer id of the plain rows.
    bool consecutive = false;           // Whether each row is on the line after the last.
  };

  void Add(CellBatch batch);
  void Flush();
  void ReadPlainRows(Slice& slice) const;
  void ReadUnusualRows(const Slice& slice);
  void Keep(const Slice& slice, Range rows);
  void Spool();
  Cell* IdsAt(size_t slot) const { return ids_.data() + (slot * shape_.ids_per_row); }
  std::byte* ValuesAt(size_t slot) const { return values_.data() + (slot * shape_.value_bytes); }

  ThreadPool& pool_;
  SpoolWriter& spool_;
  const TableInfo& table_;
  Rules rules_;
  Section shape_;
  Array<uint32_t> unusual_;  // It has an entry for each slot.
  Array<Cell> ids_;
  Buffer values_;
  size_t used_slots_ = 0;
  std::vector<Slice> slices_;
  std::vector<SpoolWriter::Rows> kept_;  // The converted rows, cut where one was dropped.
};

}  // namespace sluice
