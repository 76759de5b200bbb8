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
    return ReadUnsigned(cell, id) || ReadUnusual(line, id);
  }

  // As Read, for every row in turn, and notes what Finish and smallest need.
  bool Take(const Cell& cell, uint64_t line, Cell& id) {
    last_line_ = line;
    if (!Read(cell, line, id)) return false;
    if (id.kind == Cell::Kind::kUnsigned) smallest_ = std::min(smallest_, id.bits);
    if (id.kind == Cell::Kind::kText && MayBeTotal(id.text())) NoteTotal(line, id.text());
    return true;
  }

  // Sets `id` as Take would, or returns false if Take might report the id, change it, or note it as
  // a total. Many threads may call it at once.
  bool ReadPlain(const Cell& cell, Cell& id) const { return ReadUnsigned(cell, id) || IsPlain(id); }
  // Stands for Take on the rows that ReadPlain has read, up to `last_line`. `smallest` is their
  // least integer of no sign.
  void TakePlain(uint64_t last_line, uint64_t smallest) {
    last_line_ = last_line;
    smallest_ = std::min(smallest_, smallest);
  }

  // Call it after the last row. Throws if that row, or the first, was a total.
  void Finish() const;
  // The least id that was an integer of no sign.
  uint64_t smallest() const { return smallest_; }

 private:
  // What is wrong with an id that is text.
  enum class Flaw { kNone, kMissing, kBadName, kNullWord, kFloat, kBrokenNumber, kNotANumber };

  // Sets `id` to the integer of no sign that `cell` holds, or else to `cell` and returns false.
  static bool ReadUnsigned(const Cell& cell, Cell& id) {
    id = cell;
    if (cell.kind != Cell::Kind::kText) return cell.kind == Cell::Kind::kUnsigned;
    const auto value = ParseCanonical(cell.text());
    if (value) id = Cell::Unsigned(*value);
    return value.has_value();
  }

  Flaw FlawOf(const Cell& id) const;
  bool IsPlain(const Cell& id) const;
  bool MayBeTotal(std::string_view id) const;
  bool ReadText(uint64_t line, const Cell& id) const;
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
