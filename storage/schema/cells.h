// From the values of a user's table to the cells that storage/dataset/field.h describes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "storage/dataset/field.h"
#include "storage/dataset/time.h"
#include "storage/input/cell.h"
#include "storage/schema/schema_file.h"
#include "storage/schema/table_reader.h"

namespace sluice {

// The code of a category, which is never 0. A whole number has one code however it is written: 7,
// 7.0, "7" and "7.0" are one category, and so are true and 1. "007" is another.
uint32_t CategoryCode(std::string_view text);
// The same for a cell, or 0 if it is missing.
uint32_t CategoryCode(const Cell& cell);

// The fields of a table, in the order of their names, so that the order of its columns does not
// matter. It opens the table by itself and reads the first rows, so call it before the real pass.
// A notice gives the encodings, and the columns that are left out unasked. Throws kInput for a
// column that the schema names and the table lacks, and for more than kMaxFeatureColumns cells.
std::vector<Field> ChooseFields(const Resources& resources, const TableFile& file,
                                const FeatureChoice& choice);

// Writes the field.width cells of one value. A null cell is a missing value. Returns false if the
// value does not fit the field, and then writes a missing value. `style` is for dates.
bool EncodeCell(const Field& field, const Cell& cell, char decimal, const TimeStyle& style,
                uint32_t* out);
// Why EncodeCell returned false, and a remedy: `column "age" is "old", which is not a number; ...`.
std::string WhyUnfit(const Field& field, const Cell& cell, char decimal, const TimeStyle& style);

// Encodes the rows of one table. One thread at a time uses it.
class RowEncoder {
 public:
  // `fields` are those of ChooseFields, or for an append those of the parent. Throws kInput if the
  // table lacks the column of one. `table` must outlive the encoder.
  RowEncoder(std::vector<Field> fields, const TableReader& table, const TableFile& file);

  uint32_t cells() const { return cells_; }  // The cells in a row.
  // The columns that it reads, for TableReader::Select.
  std::span<const size_t> columns() const { return columns_; }

  // Writes the cells of row `row` of the table's last batch to `out`, which need not be aligned.
  // Throws kInput, with the file and line, for a value that does not fit.
  void Encode(const CellBatch& batch, size_t row, void* out);

  // The fields, with the categories that have been met so far after those that they came with.
  const std::vector<Field>& fields() const { return fields_; }

 private:
  void NameCategory(size_t field, uint32_t code, const Cell& cell);

  std::vector<Field> fields_;
  const TableReader& table_;
  TimeStyle style_;
  uint32_t cells_;
  std::vector<size_t> columns_;
  std::vector<uint32_t> row_;
  std::vector<std::unordered_set<uint32_t>> named_;  // For each field, the codes that have names.
  size_t names_ = 0;                                 // The names that all the fields have.
};

}  // namespace sluice
