#include "storage/import/values.h"

#include <limits>

#include "storage/base/fail.h"

namespace sluice {

bool IsDecoratedNumber(const Cell& cell) {
  if (cell.kind != Cell::Kind::kText) return false;
  bool digits = false;
  std::string_view text = cell.text();
  if (text.starts_with('-') || text.starts_with('(')) text.remove_prefix(1);
  for (const char c : text) {
    const bool digit = c >= '0' && c <= '9';
    const bool symbol = (c & 0x80) != 0;  // Currencies and thin spaces.
    if (!digit && !symbol && std::string_view(",.' _%$+)").find(c) == std::string_view::npos) {
      return false;
    }
    digits |= digit;
  }
  return digits;
}

void FailNotANumber(const TableInfo& table, uint64_t line, size_t column, const Cell& cell,
                    std::string_view advice) {
  const char other = table.decimal == '.' ? ',' : '.';
  if (cell.kind == Cell::Kind::kText && ParseNumber(cell.text(), other)) {
    advice = other == ','
                 ? "if its comma is a decimal mark pass --decimal comma, and else remove it"
                 : "other values have decimal commas; make them agree, or pass --decimal";
  } else if (IsDecoratedNumber(cell)) {
    advice = "write it with no thousands separators or units";
  }
  Fail(ErrorKind::kInput, "{}: {} in {} is not a number; {}", table.Where(line), Quote(cell),
       table.ColumnName(column), advice);
}

float ValueCheck::Mend(double value, const TableInfo& table, uint64_t line, size_t column) const {
  const bool finite = std::isfinite(value);
  check_.Note(finite ? Problem::kOverflow : Problem::kMissingValue, [&] {
    const std::string place = fmt::format("{}: {}", table.Where(line), table.ColumnName(column));
    if (finite) return fmt::format("{} holds {}, which overflows {}", place, value, Name(type_));
    return place + (std::isnan(value) ? " is NaN or empty" : " is infinite");
  });
  if (!finite) return std::numeric_limits<float>::quiet_NaN();
  return value < 0 ? -largest_ : largest_;
}

}  // namespace sluice
