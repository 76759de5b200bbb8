#include "storage/import/values.h"

#include <limits>

#include "storage/base/fail.h"

namespace sluice {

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
