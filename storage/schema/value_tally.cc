#include "storage/schema/value_tally.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "storage/import/node_columns.h"
#include "storage/input/column_names.h"
#include "storage/input/text_sample.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

constexpr int kLeastSpacesOfPhrase = 3;  // Names of people and places have fewer.

bool IsDigits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool IsDateText(const Cell& cell, const TimeStyle& style) {
  if (ParseNumber(cell.text(), '.')) return false;
  return ParseTime(cell, {}) || LooksLikeLocalDate(cell.text()) ||
         (!style.format.empty() && ParseTime(cell, style));
}

// Without brackets, a few whole numbers between spaces are a telephone number, and not a list.
bool IsBareList(const Cell& cell, std::span<const Cell> items) {
  const bool dialled =
      items.size() < 6 && cell.text().find_first_of(".,;|") == std::string_view::npos;
  return items.size() > 1 && !dialled && std::ranges::all_of(items, LooksNumeric);
}

}  // namespace

void ValueTally::Add(const Cell& cell, char decimal, const TimeStyle& style) {
  const std::optional<double> number = NumberOf(cell, decimal);
  const bool text = cell.kind == Cell::Kind::kText;
  if ((number && std::isnan(*number)) || (text && cell.text() == "NaT")) return;
  ++values;
  if (cell.kind == Cell::Kind::kTime || (text && IsDateText(cell, style))) {
    ++dates;
    return;
  }
  if (number || LooksNumeric(cell) || IsDecoratedNumber(cell)) {
    ++numbers;
    if (!text || !IsDigits(cell.text())) return;
    ++digits;
    codes += cell.size > 1 && cell.text()[0] == '0' ? 1 : 0;
    return;
  }
  std::vector<Cell> items;
  AppendNumberItems(cell, decimal, items);
  if (text && !IsBracketed(cell) && !IsBareList(cell, items)) {
    phrases += std::ranges::count(cell.text(), ' ') >= kLeastSpacesOfPhrase ? 1 : 0;
  } else if (items.empty()) {
    --values;
  } else if (std::ranges::all_of(items, LooksNumeric)) {
    if (number_lists++ == 0) first_length = items.size();
    other_lengths += items.size() == first_length ? 0 : 1;
  } else {
    ++word_lists;
  }
}

// A few words among numbers or dates are mistakes, which reading will point to.
std::optional<ColumnEncoding> ValueTally::Encoding(const TableInfo& table, size_t column) const {
  using enum ColumnEncoding;
  if (table.Is(ColumnType::kTime, column) && dates == values) return kDate;
  if (values == 0) return std::nullopt;
  const auto most = [&](uint32_t count) { return 2 * count > values; };
  const auto nearly_all = [&](uint32_t count) {
    return most(count) && values - count <= 1 + (values / 10);
  };
  if (most(number_lists + word_lists) || table.Is(ColumnType::kList, column)) {
    // Lists of many lengths are sets, such as of tags.
    return nearly_all(number_lists - other_lengths) ? kVector : kText;
  }
  if (nearly_all(dates)) return kDate;
  if (nearly_all(numbers)) {
    // Digits that were saved as text on purpose are codes, such as postcodes.
    const bool names = codes > 0 || EndsInId(table.headers[column]) ||
                       (table.Is(ColumnType::kText, column) && digits == numbers);
    return names ? kCategory : kNumber;
  }
  return most(phrases) ? kText : kCategory;
}

}  // namespace sluice
