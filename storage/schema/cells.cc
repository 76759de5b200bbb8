#include "storage/schema/cells.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "storage/base/fail.h"
#include "storage/format/checksum.h"
#include "storage/import/node_columns.h"
#include "storage/input/unicode.h"
#include "storage/schema/times.h"
#include "storage/schema/words.h"

namespace sluice {
namespace {

constexpr uint32_t kMissingFloat = 0x7FC00000;  // One NaN, so that equal rows have equal bytes.
// These bound the memory of a table's names of categories, which are only for people.
constexpr size_t kMostNamesOfTable = 4 * kMostNamedCategories;
constexpr size_t kLongestCategoryName = 64;

// The one way to write a category that can be written in several.
std::string_view CanonicalCategory(std::string_view text) {
  if (text.ends_with('0')) {
    const size_t point = text.find_last_not_of('0');
    if (point != std::string_view::npos && text[point] == '.' && IntegerOf(text.substr(0, point)))
      return text.substr(0, point);
  } else if (text.ends_with('e') || text.ends_with('E')) {
    if (text == "true" || text == "True" || text == "TRUE") return "1";
    if (text == "false" || text == "False" || text == "FALSE") return "0";
  }
  return text;
}

bool IsMissingCategory(const Cell& cell) {
  if (cell.kind == Cell::Kind::kText) return IsNullWord(cell.text());
  return cell.null() || (cell.kind == Cell::Kind::kReal && std::isnan(cell.real));
}

// An infinity counts as missing, since no mean or scale can take it in.
bool EncodeNumber(const Cell& cell, char decimal, uint32_t& out) {
  const std::optional<double> value =
      cell.kind == Cell::Kind::kReal ? cell.real : NumberOf(cell, decimal);
  if (value && std::abs(*value) <= std::numeric_limits<float>::max()) {
    out = std::bit_cast<uint32_t>(static_cast<float>(*value) + 0.0F);  // The sum turns -0 into 0.
    return true;
  }
  out = kMissingFloat;
  return value && !std::isfinite(*value);
}

bool IsMissingValue(const Cell& cell) {
  return cell.kind == Cell::Kind::kText ? IsMissing(cell.text()) : IsMissingCategory(cell);
}

bool EncodeDate(const Cell& cell, const TimeStyle& style, uint32_t& out) {
  std::optional<Time> time = ParseTime(cell, style);
  // A table's format is that of its own times. Its other dates may be in ISO 8601.
  if (!time && !style.format.empty() && !IsNumericTime(cell, {})) time = ParseTime(cell, {});
  if (!time) {
    out = kMissingFloat;
    return IsMissingValue(cell) || (cell.kind == Cell::Kind::kText && cell.text() == "NaT");
  }
  out = std::bit_cast<uint32_t>(static_cast<float>(static_cast<double>(*time) / kOneDay));
  return true;
}

// The items of a vector, which may be kept in `spare`. A missing vector has none.
std::span<const Cell> ItemsOfVector(const Cell& cell, char decimal, std::vector<Cell>& spare) {
  if (cell.kind == Cell::Kind::kList) return cell.list();
  if (!IsMissingValue(cell)) AppendNumberItems(cell, decimal, spare);
  return spare;
}

// An item has a comma only if that is its decimal mark.
bool EncodeItem(const Cell& item, uint32_t& out) {
  const bool comma =
      item.kind == Cell::Kind::kText && item.text().find(',') != std::string_view::npos;
  return EncodeNumber(item, comma ? ',' : '.', out);
}

bool EncodeVector(const Cell& cell, char decimal, std::span<uint32_t> out) {
  std::vector<Cell> spare;
  const std::span<const Cell> items = ItemsOfVector(cell, decimal, spare);
  bool fits = items.size() == out.size();
  for (size_t i = 0; fits && i < out.size(); ++i) fits = EncodeItem(items[i], out[i]);
  if (!fits) std::ranges::fill(out, kMissingFloat);
  return fits || items.empty();
}

void EncodeText(const Cell& cell, uint32_t* out) {
  WordCodes words;
  const auto add = [&](const Cell& part) {
    Digits spare;
    if (!IsMissingCategory(part)) words.Add(TextOf(part, spare));
  };
  if (cell.kind == Cell::Kind::kList) {
    std::ranges::for_each(cell.list(), add);
  } else {
    add(cell);
  }
  std::memcpy(out, words.codes().data(), kTextCells * kCellBytes);
}

std::string WhyNoNumber(const Cell& cell, char decimal) {
  std::string_view why =
      "is not a number; leave the cell empty if it is missing, or `encode` the column as category";
  if (NumberOf(cell, decimal)) {
    why = "is too large for a 32-bit float; scale the column, or `exclude` it";
  } else if (IsDecoratedNumber(cell)) {
    why = ParseNumber(cell.text(), decimal == '.' ? ',' : '.')
              ? "is not a number; remove any thousands separators, or give the table a `decimal`"
              : "is not a number; write it with no thousands separators or units";
  }
  return fmt::format("{}, which {}", Quote(cell), why);
}

std::string WhyNoVector(const Field& field, const Cell& cell, char decimal) {
  std::vector<Cell> spare;
  const std::span<const Cell> items = ItemsOfVector(cell, decimal, spare);
  uint32_t unused = 0;
  for (const Cell& item : items) {
    if (EncodeItem(item, unused)) continue;
    return fmt::format("holds {}, which is not a number that a vector can hold", Quote(item));
  }
  return fmt::format("has {} values, but its vectors have {}; pad them, or `encode` it as text",
                     items.size(), field.width);
}

}  // namespace

uint32_t CategoryCode(std::string_view text) {
  return std::max<uint32_t>(Hash(BytesOf(CanonicalCategory(text))) >> 32, 1);
}

uint32_t CategoryCode(const Cell& cell) {
  Digits spare;
  return IsMissingCategory(cell) ? 0 : CategoryCode(TextOf(cell, spare));
}

bool EncodeCell(const Field& field, const Cell& cell, char decimal, const TimeStyle& style,
                uint32_t* out) {
  switch (field.encoding) {
    case ColumnEncoding::kNumber:
    case ColumnEncoding::kLog:
      return EncodeNumber(cell, decimal, *out);
    case ColumnEncoding::kCategory:
    case ColumnEncoding::kHash:
      *out = cell.kind == Cell::Kind::kList ? 0 : CategoryCode(cell);
      return cell.kind != Cell::Kind::kList;
    case ColumnEncoding::kDate:
      return EncodeDate(cell, style, *out);
    case ColumnEncoding::kVector:
      return EncodeVector(cell, decimal, {out, field.width});
    case ColumnEncoding::kText:
      EncodeText(cell, out);
      break;
  }
  return true;
}

std::string WhyUnfit(const Field& field, const Cell& cell, char decimal, const TimeStyle& style) {
  std::string why;
  if (field.encoding == ColumnEncoding::kVector) {
    why = WhyNoVector(field, cell, decimal);
  } else if (cell.kind == Cell::Kind::kList) {
    why = fmt::format("is a list, but a {} is one value; `encode` the column as vector or text",
                      Name(field.encoding));
  } else if (field.encoding == ColumnEncoding::kDate) {
    why = WhyNoTime(cell, style);
  } else {
    why = "is " + WhyNoNumber(cell, decimal);
  }
  return fmt::format("column {} {}", Quote(field.name), why);
}

RowEncoder::RowEncoder(std::vector<Field> fields, const TableReader& table, const TableFile& file)
    : fields_(std::move(fields)),
      table_(table),
      style_(file.time_style),
      cells_(CellsOf(fields_)),
      row_(cells_),
      named_(fields_.size()) {
  for (size_t i = 0; i < fields_.size(); ++i) {
    columns_.push_back(table.Find({fields_[i].name, file.where}));
    for (const std::string& name : fields_[i].categories) named_[i].insert(CategoryCode(name));
    names_ += fields_[i].categories.size();
  }
}

void RowEncoder::Encode(const CellBatch& batch, size_t row, void* out) {
  const TableInfo& shard = table_.shard();
  const std::span<const Cell> cells = batch.row(row);
  uint32_t* next = row_.data();
  for (size_t i = 0; i < fields_.size(); ++i) {
    const Field& field = fields_[i];
    const Cell& cell = cells[columns_[i]];
    if (!EncodeCell(field, cell, shard.decimal, style_, next)) {
      Fail(ErrorKind::kInput, "{}: {}", shard.Where(batch.lines[row]),
           WhyUnfit(field, cell, shard.decimal, style_));
    }
    if (field.encoding == ColumnEncoding::kCategory) NameCategory(i, *next, cell);
    next += field.width;
  }
  if (cells_ > 0) std::memcpy(out, row_.data(), size_t{cells_} * kCellBytes);
}

void RowEncoder::NameCategory(size_t field, uint32_t code, const Cell& cell) {
  std::vector<std::string>& names = fields_[field].categories;
  if (code == 0 || names.size() >= kMostNamedCategories || names_ >= kMostNamesOfTable ||
      named_[field].contains(code)) {
    return;
  }
  Digits spare;
  const std::string_view name = CanonicalCategory(TextOf(cell, spare));
  if (name.size() > kLongestCategoryName || !IsUtf8(name)) return;
  named_[field].insert(code);
  names.emplace_back(name);
  ++names_;
}

}  // namespace sluice
