#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "storage/input/table.h"

namespace sluice {

// Reads the cells of one table that hold ids. It refuses those that would quietly become the wrong
// node: a missing id, one that has been through a float, a word among numbers.
class IdCells {
 public:
  // `first` is the table's first batch. With `any_text`, the last two are ids like any other.
  IdCells(const TableInfo& table, const CellBatch& first, std::span<const size_t> columns,
          bool any_text, DataCheck& check);

  // Sets `id` to an integer or to text. Returns false, having told the data check, to drop the row.
  bool Read(const Cell& cell, uint64_t line, Cell& id) const {
    id = cell;
    if (cell.kind == Cell::Kind::kUnsigned) return true;
    if (cell.kind == Cell::Kind::kText) {
      if (const auto value = ParseCanonical(cell.text())) {
        id = Cell::Unsigned(*value);
        return true;
      }
    }
    return ReadUnusual(line, id);
  }

 private:
  bool ReadUnusual(uint64_t line, Cell& id) const;
  bool Drop(uint64_t line, std::string_view why, const Cell& id) const;

  const TableInfo& table_;
  DataCheck& check_;
  bool any_text_;
  bool numeric_ = false;
};

// Throws unless `text`, an id or a name, is UTF-8 and within the limit.
void CheckName(const TableInfo& table, uint64_t line, std::string_view text);

}  // namespace sluice
