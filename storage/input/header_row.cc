#include "storage/input/header_row.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "storage/base/fail.h"
#include "storage/input/column_names.h"

namespace sluice {
namespace {

constexpr size_t kMostTitleRows = 16;
constexpr size_t kColumnsCompared = 64;

using Rows = std::span<const SampleRow>;

template <typename Predicate>
bool ColumnIs(Rows rows, size_t column, const Predicate& holds) {
  return std::ranges::all_of(rows, [&](const SampleRow& row) {
    return column >= row.cells.size() || holds(row.cells[column]);
  });
}

bool HasDigit(const Cell& cell) {
  return cell.text().find_first_of("0123456789") != std::string_view::npos;
}

bool IsWord(const Cell& cell) { return !LooksNumeric(cell); }

bool HasGivenName(const SampleRow& row, const TableRequest& request) {
  return std::ranges::any_of(request.named_columns, [&](const std::string& name) {
    const auto same = [&](const Cell& c) { return IsWord(c) && Lower(c.text()) == Lower(name); };
    return std::ranges::any_of(row.cells, same);
  });
}

// Whether rows[index] holds the usual names for this kind of table. Ids such as "node1" and labels
// such as "Y" are usual names too, but they turn up in other rows. More is asked of a row that
// would make a title of full rows above it.
bool HasUsualNames(Rows rows, size_t index, bool under_full_rows, InputRole role) {
  const SampleRow& row = rows[index];
  const auto recurs = [&](const Cell& cell) {
    return std::ranges::any_of(rows, [&](const SampleRow& other) {
      return !std::ranges::equal(other.cells, row.cells, {}, &Cell::text, &Cell::text) &&
             std::ranges::count(other.cells, cell.text(), &Cell::text) > 0;
    });
  };
  const auto has = [&](Meaning meaning) {
    return std::ranges::any_of(row.cells, [&](const Cell& cell) {
      if (!Means(cell.text(), meaning)) return false;
      return !(under_full_rows || HasDigit(cell) || cell.size == 1) || !recurs(cell);
    });
  };
  if (role == InputRole::kEdges || role == InputRole::kTriples) {
    return has(Meaning::kSource) && has(Meaning::kDestination);
  }
  return has(Meaning::kNode) || (!under_full_rows && std::ranges::all_of(row.cells, IsWord) &&
                                 (has(Meaning::kLabel) || has(Meaning::kSplit)));
}

// pandas names unnamed columns 0, 1, 2, after a blank if it writes its index too.
bool CountsColumns(const SampleRow& row, Rows below) {
  const size_t first = row.cells[0].null() ? 1 : 0;
  for (size_t i = first; i < row.cells.size(); ++i) {
    if (ParseCanonical(row.cells[i].text()) != i - first) return false;
  }
  const auto fraction = [](const Cell& cell) {
    return cell.text().find_first_of(".,") != std::string_view::npos && LooksNumeric(cell);
  };
  const auto both = [&](const auto& holds) {
    return !below.empty() && ColumnIs(below, 0, holds) && ColumnIs(below, 1, holds);
  };
  return first == 1 || both(fraction) || both(IsWord);
}

// Whether `row` is a header, by how it differs from the rows below. Nothing if it does not show.
std::optional<bool> JudgeByContrast(const SampleRow& row, Rows below, InputRole role) {
  if (CountsColumns(row, below)) return true;
  const size_t columns = std::min(row.cells.size(), kColumnsCompared);
  bool word_over_numbers = false;
  bool has_number = false;
  bool recurs = false;
  bool like_column = false;
  bool unlike_column = false;
  for (size_t i = 0; i < columns; ++i) {
    const Cell& cell = row.cells[i];
    if (cell.null()) continue;
    has_number |= !IsWord(cell) && !IsMissing(cell.text());
    if (!IsWord(cell) || below.empty()) continue;
    word_over_numbers |=
        ColumnIs(below, i, LooksNumeric) && !ColumnIs(below, i, std::mem_fn(&Cell::null));
    for (size_t other = 0; other < columns; ++other) {
      recurs |= !ColumnIs(below, other, [&](const Cell& c) { return c.text() != cell.text(); });
    }
    const size_t width = i < below[0].cells.size() ? below[0].cells[i].size : 0;
    const bool one_width =
        below.size() >= 3 && ColumnIs(below, i, [&](const Cell& c) { return c.size == width; });
    if (ColumnIs(below, i, HasDigit)) {
      const bool like = HasDigit(cell) && (!one_width || 2 * cell.size > width);
      (like ? like_column : unlike_column) = true;
    } else if (one_width) {
      (cell.size == width ? like_column : unlike_column) = true;
    }
  }
  if (word_over_numbers && !recurs) return has_number ? std::nullopt : std::optional(true);
  if (has_number || recurs || role == InputRole::kTriples) return false;
  if (std::ranges::none_of(row.cells, IsWord) || below.empty()) return false;
  if (unlike_column != like_column) return unlike_column;
  return std::nullopt;
}

// A spreadsheet pads its title to the width of the table.
bool MayBeTitle(const SampleRow& row, size_t cells) {
  const bool named_fully = row.record.filled == cells || row.record.filled + 1 == cells;
  return (row.record.cells != cells && row.record.filled != cells) ||
         (cells > 1 && row.record.filled == 1) ||
         (!named_fully && IsWord(row.cells[0]) &&
          !std::ranges::any_of(row.cells, [](const Cell& c) { return !c.null() && !IsWord(c); }));
}

}  // namespace

HeaderRow FindHeaderRow(Rows rows, size_t cells, const TableRequest& request,
                        const std::string& name) {
  const ReadOptions& options = request.options;
  const size_t most = options.skip_lines ? 0 : std::min(kMostTitleRows, rows.size() - 1);
  size_t start = 0;
  while (start < most && MayBeTitle(rows[start], cells)) ++start;
  if (options.header.value_or(true)) {
    // Names that are certainly a header make a title of the words above them, whatever their shape.
    for (size_t i = 0; i <= most; ++i) {
      const SampleRow& row = rows[i];
      const bool fits = row.record.filled <= cells && row.record.cells + 1 >= cells &&
                        (row.record.filled > 1 || cells == 1 || i >= start);
      if (fits && (i <= start || request.role != InputRole::kNodeList) &&
          (HasGivenName(row, request) || HasUsualNames(rows, i, i > start, request.role))) {
        return {i, true};
      }
      if (i >= start && !IsWord(row.cells[0]) && !row.cells[0].null()) break;
      if (i >= start + 2) break;
    }
  }

  // A header may give one name to a vector that takes many cells.
  const auto names_ids = [](const Cell& cell) { return EndsInId(cell.text()); };
  if (start > 0 && request.role == InputRole::kEdges && options.header.value_or(true) &&
      rows[start - 1].record.filled > 1 && rows[start - 1].record.cells < cells &&
      std::ranges::any_of(rows[start - 1].cells, names_ids)) {
    return {start - 1, true};
  }

  const Rows below = rows.subspan(start + 1);
  const std::optional<bool> is_header =
      options.header ? options.header : JudgeByContrast(rows[start], below, request.role);
  if (!is_header && !request.doubt_is_row) {
    std::vector<std::string> first;
    for (const Cell& cell : rows[start].cells) {
      if (first.size() < 4) first.push_back(Quote(cell));
    }
    Fail(ErrorKind::kInput,
         "{0}:{1}: {2} may be a header or a row; pass --header {3}yes or --header {3}no", name,
         rows[start].line, fmt::join(first, ", "), request.scope);
  }
  if (is_header.value_or(false)) return {start, true};

  // With no header, only words above numbers, or a count above triples, are surely not a row.
  const auto is_title = [&](const SampleRow& row) {
    if (request.role == InputRole::kTriples && row.record.filled == 1 && !IsWord(row.cells[0]))
      return true;
    return IsWord(row.cells[0]) && ColumnIs(rows.subspan(start), 0, LooksNumeric);
  };
  return {std::ranges::all_of(rows.first(start), is_title) ? start : 0, false};
}

}  // namespace sluice
