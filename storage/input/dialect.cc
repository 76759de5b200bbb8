#include "storage/input/dialect.h"

#include <algorithm>
#include <map>
#include <set>

#include "storage/base/fail.h"
#include "storage/input/column_names.h"
#include "storage/input/header_row.h"
#include "storage/input/text_sample.h"

namespace sluice {
namespace {

// The separator for a file of one column: a byte that UTF-8 never holds.
constexpr const char* kNoSeparator = "\xFF";

struct Candidate {
  std::string separator;
  size_t columns = 1;    // The most usual number of cells in a row.
  double agreement = 0;  // The share of rows that have that many cells.
  bool numeric = false;  // Whether the later rows hold only numbers.
};

Candidate Try(const TextSample& sample, const Syntax& syntax) {
  const std::vector<SampleRow> rows = sample.Split(syntax);
  Candidate candidate{.separator = syntax.separator};
  std::map<size_t, size_t> votes;
  // Later rows win ties, because titles come first.
  for (const SampleRow& row : rows) {
    if (++votes[row.record.cells] >= votes[candidate.columns]) candidate.columns = row.record.cells;
  }
  candidate.agreement = static_cast<double>(votes[candidate.columns]) /
                        static_cast<double>(std::max<size_t>(rows.size(), 1));
  candidate.numeric = std::ranges::all_of(BodyOf(rows), [](const SampleRow& row) {
    return std::ranges::all_of(
        row.cells, [](const Cell& cell) { return LooksNumeric(cell) || IsDecoratedNumber(cell); });
  });
  return candidate;
}

// Whether the only comma of each later row has a digit on both sides.
bool CommasMayBeDecimal(const TextSample& sample) {
  const std::vector<SampleRow> rows = sample.Split({.separator = " "});
  return std::ranges::all_of(BodyOf(rows), [](const SampleRow& row) {
    return std::ranges::all_of(row.cells, [](const Cell& cell) {
      return cell.text().find(',') == std::string_view::npos ||
             (LooksNumeric(cell) && !cell.text().ends_with(','));
    });
  });
}

std::string DetectSeparator(const TextSample& sample, const TableRequest& request,
                            const std::string& name) {
  Candidate best{.separator = kNoSeparator};
  // In the order in which they win ties. Commas come late, because they may be decimal marks.
  for (const char* separator : {"\t", ";", "|", ",", "\x01"}) {
    const Candidate candidate = Try(sample, {separator});
    if (candidate.columns < 2) continue;
    if (candidate.agreement > best.agreement || (candidate.numeric && !best.numeric)) {
      best = candidate;
    }
  }
  // Text often has spaces in it, so they separate only where nothing else does as well.
  const Candidate spaces = Try(sample, {" "});
  const bool one_column_will_do = request.role == InputRole::kNodeList;
  // Names and addresses hold double colons too, so they come last of all.
  const Candidate colons = Try(sample, {"::"});
  const double rival = std::max(best.agreement, spaces.columns < 2 ? 0 : spaces.agreement);
  if (colons.columns > 1 && (colons.numeric || (colons.agreement > rival && !one_column_will_do))) {
    return colons.separator;
  }
  if (spaces.columns < 2) return best.separator;
  if (best.separator == kNoSeparator) {
    // In a list of nodes, "1 234" is one id.
    const bool several = spaces.numeric && !Try(sample, {kNoSeparator}).numeric;
    return several || !one_column_will_do ? " " : kNoSeparator;
  }
  if (spaces.numeric && (!best.numeric || spaces.agreement > best.agreement + 0.25)) return " ";
  if (best.separator == "," && spaces.agreement >= best.agreement && CommasMayBeDecimal(sample)) {
    Fail(ErrorKind::kInput,
         "{0}: its cells may be separated by commas, or by spaces with decimal commas; pass "
         "--separator {1}comma or --separator {1}space",
         name, request.scope);
  }
  return best.separator;
}

// "1,234" shows nothing, because its comma may mark thousands.
bool ShowsDecimalMark(std::string_view text, char mark) {
  const size_t at = text.find(mark);
  if (at == std::string_view::npos || !ParseNumber(text, mark)) return false;
  const std::string_view whole = text.substr(0, at).substr(text.starts_with('-') ? 1 : 0);
  return text.size() - at != 4 || whole.size() > 3 || whole.empty() || whole.starts_with('0');
}

char DetectDecimal(std::span<const SampleRow> rows) {
  int64_t lead = 0;
  for (const SampleRow& row : rows) {
    for (const Cell& cell : row.cells) {
      lead += static_cast<int>(ShowsDecimalMark(cell.text(), ',')) -
              static_cast<int>(ShowsDecimalMark(cell.text(), '.'));
    }
  }
  return lead > 0 ? ',' : '.';
}

std::vector<Cell> SplitLine(std::string_view text, const Syntax& syntax, Record& record) {
  record = SplitRecord(text, syntax, {});
  std::vector<Cell> cells(record.cells);
  SplitRecord(text, syntax, cells);
  return cells;
}

std::vector<std::string> HeadersOf(std::span<const Cell> cells, size_t columns) {
  std::vector<std::string> headers(columns);
  for (size_t i = 0; i < std::min(columns, cells.size()); ++i) {
    headers[i] = Trim(cells[i].text());
    for (size_t at = 0; (at = headers[i].find("\"\"", at)) != std::string::npos;) {
      headers[i].erase(++at, 1);
    }
  }
  return headers;
}

bool QuotesEveryCell(const TextSample& sample) {
  const std::vector<SampleRow> rows = sample.Split({.separator = "\t", .quotes = false});
  return std::ranges::all_of(BodyOf(rows), [](const SampleRow& row) {
    return std::ranges::all_of(row.cells, [](const Cell& cell) {
      return cell.size > 1 && cell.text().starts_with('"') && cell.text().ends_with('"');
    });
  });
}

// R starts each row with its name, quoted or a count from 1, and gives that column no header.
bool HasRowNames(std::span<const SampleRow> rows) {
  std::set<std::string_view> names;
  return std::ranges::all_of(rows, [&](const SampleRow& row) {
    const std::string_view name = row.cells[0].text();
    return names.insert(name).second && (row.record.quoted || ParseCanonical(name) == names.size());
  });
}

// NumPy and SNAP write the header as the last comment: "# src dst".
bool TakeCommentedHeader(std::string_view text, Dialect& dialect) {
  text.remove_prefix(text.find_first_not_of(dialect.comments + " \t"));
  if (SplitRecord(text, dialect.syntax, {}).cells != dialect.columns) return false;
  Record record;
  const std::vector<Cell> cells = SplitLine(text, dialect.syntax, record);
  const auto known = std::ranges::count_if(cells, MeansAnything, &Cell::text);
  if (static_cast<size_t>(known) < std::min<size_t>(2, cells.size()) &&
      !Means(cells[0].text(), Meaning::kNode)) {
    return false;
  }
  dialect.headers = HeadersOf(cells, dialect.columns);
  return true;
}

// Takes the comments and blank lines that come before the first row or title.
void SkipPreamble(TextBuffer& window, uint64_t first_line, bool want_header, Dialect& dialect) {
  while (window.line() < first_line) {
    const std::string_view text = window.text();
    const bool last = window.line() + 1 == first_line;
    if (last && Trim(text.substr(0, text.find('\n'))).empty()) {
      dialect.blank_above = window.line();
    }
    if (dialect.comments.find(text[0]) != std::string::npos &&
        !(last && want_header && TakeCommentedHeader(text, dialect))) {
      IsComment(text, dialect, window.name(), window.line());
    }
    window.Consume(text.find('\n') + 1, 1);
  }
}

}  // namespace

std::string Dialect::Describe() const {
  const std::map<std::string, std::string> names = {
      {",", "comma"}, {"\t", "tab"}, {";", "semicolon"}, {" ", "space"}, {"|", "bar"}};
  if (columns == 0) return "empty";
  const auto name = names.find(syntax.separator);
  std::string text = "1 column";
  if (columns > 1) {
    text = fmt::format("{} {}-separated columns", columns,
                       name != names.end() ? name->second : Quote(syntax.separator));
  }
  text += headers.empty() ? ", no header" : ", a header";
  if (title_lines > 0) text += fmt::format(", {} title line(s) skipped", title_lines);
  if (decimal == ',') text += ", decimal commas";
  return text;
}

bool IsComment(std::string_view text, const Dialect& dialect, const std::string& name,
               uint64_t line) {
  if (dialect.comments.find(text[0]) == std::string::npos) return false;
  const bool spaced = text[1] == ' ' || text[1] == text[0];
  if (dialect.doubt == Dialect::Doubt::kAll ||
      (dialect.doubt == Dialect::Doubt::kUnspaced && !spaced)) {
    const Record record = SplitRecord(text, dialect.syntax, {});
    if (record.cells == dialect.columns && text[1] != '\n' && text[1] != '\r') {
      Fail(ErrorKind::kInput,
           "{0}:{1}: {2} may be a comment or a row; pass --comments '{4}{3}' or --comments {4}none",
           name, line, Quote(Trim(text.substr(0, text.find('\n')))), text[0], dialect.scope);
    }
  }
  return true;
}

Dialect DetectDialect(TextBuffer& window, const TableRequest& request) {
  const ReadOptions& options = request.options;
  Dialect dialect{.syntax = {.separator = options.separator},
                  .comments = options.comments.value_or("#%"),
                  .scope = request.scope};
  std::string_view line;
  for (uint64_t i = 0; i < options.skip_lines.value_or(0) && window.NextLine(line);) ++i;
  if (window.lines().empty()) window.Extend();
  if (window.text().starts_with("sep=") && window.text().find_first_of("\r\n") == 5) {
    window.NextLine(line);  // Excel's way to say it.
    if (options.separator.empty()) dialect.syntax.separator = line[4];
  }

  const TextSample sample(window, dialect.comments);
  if (dialect.syntax.separator.empty()) {
    dialect.syntax.separator = DetectSeparator(sample, request, window.name());
  }
  // The names of entities hold quotes as they hold any other character.
  dialect.syntax.quotes = request.role != InputRole::kTriples || dialect.syntax.separator != "\t" ||
                          QuotesEveryCell(sample);
  const std::vector<SampleRow> all = sample.Split(dialect.syntax);
  if (all.empty()) {
    sample.FailIfQuoteIsOpen(dialect.syntax);
    return dialect;
  }
  const bool one_cell =
      std::ranges::all_of(all, [](const SampleRow& r) { return r.record.filled <= 1; });
  const size_t cells =
      request.role == InputRole::kNodeList && one_cell ? 1 : Try(sample, dialect.syntax).columns;
  CheckColumnCount(window.name(), cells);
  const HeaderRow start = FindHeaderRow(all, cells, request, window.name());
  const std::span<const SampleRow> rows = std::span(all).subspan(start.index);
  const std::span<const SampleRow> data = rows.subspan(start.is_header ? 1 : 0);

  // A separator at the end of every line makes no column, but a named column counts.
  dialect.columns = cells;
  const auto ends_early = [&](const SampleRow& row) { return row.record.filled < dialect.columns; };
  while (dialect.columns > 2 && std::ranges::all_of(rows, ends_early)) --dialect.columns;
  if (start.is_header && cells == 2 && std::ranges::all_of(rows, ends_early)) dialect.columns = 1;
  if (start.is_header) dialect.headers = HeadersOf(rows[0].cells, dialect.columns);
  if (start.is_header && rows[0].record.cells + 1 == dialect.columns && HasRowNames(data)) {
    std::ranges::rotate(dialect.headers, dialect.headers.end() - 1);
  }
  const auto ragged = std::ranges::count_if(data, [&](const SampleRow& row) {
    return row.record.cells < dialect.columns || row.record.filled > dialect.columns;
  });
  dialect.uneven = ragged > 1 && 5 * ragged > std::ssize(data);
  dialect.lone_row = all.size() == 1 && !start.is_header;
  dialect.decimal = options.decimal != 0 ? options.decimal : DetectDecimal(data);
  dialect.title_lines = start.index;
  const bool text_ids =
      !std::ranges::all_of(data, [](const SampleRow& row) { return LooksNumeric(row.cells[0]); });
  if (!options.comments && text_ids && !start.is_header) dialect.doubt = Dialect::Doubt::kUnspaced;
  SkipPreamble(window, all[0].line, !start.is_header && options.header.value_or(true), dialect);
  // Any few words have as many cells as a row, if spaces separate them or there is one column.
  if (!options.comments && dialect.columns > 1 && dialect.syntax.separator != " ") {
    dialect.doubt = Dialect::Doubt::kAll;
  } else if (!options.comments && (text_ids || dialect.columns == 1)) {
    dialect.doubt = Dialect::Doubt::kUnspaced;
  }
  if (start.is_header || start.index > 0) dialect.blank_above = 0;
  const uint64_t first_row = rows[0].line + (start.is_header ? rows[0].record.lines : 0);
  while (window.line() < first_row) window.NextLine(line);
  return dialect;
}

}  // namespace sluice
