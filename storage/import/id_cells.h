#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "storage/input/table.h"

namespace sluice {

// Reads the cells of one table that hold ids. It refuses those that would quietly become the wrong
// node: a missing id, one that has been through a float, a word among numbers, a
// spreadsheet's total.
class IdCells {
 public:
  // `first` is the first batch of the table. With `any_text`, only a missing id is refused.
  IdCells(const TableInfo& table, const CellBatch& first, std::span<const size_t> columns,
          bool any_text, DataCheck& check);

  // Sets `id` to an integer or to text. Returns false, having told the data check, to drop the row.
  bool Read(const Cell& cell, uint64_t line, Cell& id) const {
    id = cell;
    if (cell.kind == Cell::Kind::kText) {
      if (const auto value = ParseCanonical(cell.text())) id = Cell::Unsigned(*value);
    }
    return id.kind == Cell::Kind::kUnsigned || ReadUnusual(line, id);
  }

  // As Read, for every row in turn, and notes what Finish and smallest need.
  bool Take(const Cell& cell, uint64_t line, Cell& id) {
    last_line_ = line;
    if (!Read(cell, line, id)) return false;
    if (id.kind == Cell::Kind::kUnsigned) smallest_ = std::min(smallest_, id.bits);
    if (id.kind == Cell::Kind::kText && id.size <= kLongestTotal) NoteTotal(line, id.text());
    return true;
  }

  // Call it after the last row. Throws if that row, or the first, was a total.
  void Finish() const;
  // The least id that was an integer of no sign.
  uint64_t smallest() const { return smallest_; }

 private:
  static constexpr size_t kLongestTotal = 15;

  bool ReadUnusual(uint64_t line, Cell& id) const;
  void NoteTotal(uint64_t line, std::string_view id);
  bool Drop(uint64_t line, std::string_view why, const Cell& id) const;

  const TableInfo& table_;
  DataCheck& check_;
  bool any_text_;
  bool numeric_ = false;
  uint64_t smallest_ = UINT64_MAX;
  uint64_t first_line_;
  uint64_t last_line_ = 0;
  std::string total_;        // The latest id that is a word such as "Total".
  uint64_t total_line_ = 0;  // The line of `total_`, or 0 if another row has that id too.
};

// Throws unless `text`, an id or a name, is UTF-8 and within the limit.
void CheckName(const TableInfo& table, uint64_t line, std::string_view text);

}  // namespace sluice
