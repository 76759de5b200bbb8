#include "storage/input/delimited_table.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "storage/base/fail.h"
#include "storage/input/text_sample.h"

namespace sluice {
namespace {

bool IsBlankRow(const Record& record, size_t columns) {
  return record.blank() || (record.filled == 0 && columns > 1);
}

// Empty cells may follow the last column.
bool HasColumns(const Record& record, size_t columns) {
  return record.cells >= columns && record.filled <= columns;
}

bool IsFaulty(const Record& record, size_t columns) {
  return !IsBlankRow(record, columns) && (record.stray || !HasColumns(record, columns));
}

}  // namespace

DelimitedTable::DelimitedTable(BufferManager& memory, std::unique_ptr<TextBuffer> window,
                               Dialect dialect, FileFormat format, const GraphFacts& graph,
                               DataCheck& check)
    : window_(std::move(window)),
      dialect_(std::move(dialect)),
      check_(check),
      batch_(memory, dialect_.columns),
      first_blank_(dialect_.blank_above) {
  mutable_info() = {.name = window_->name(),
                    .format = format,
                    .description = fmt::format("{}{}, {}", Name(format), window_->Describe(),
                                               dialect_.Describe()),
                    .columns = dialect_.columns,
                    .headers = dialect_.headers,
                    .decimal = dialect_.decimal,
                    .graph = graph,
                    .separator = dialect_.syntax.separator,
                    .lone_row = dialect_.lone_row};
}

// The window moves only while the batch is empty, because cells point into it.
//
// Where a later batch ends depends on the threads. So it ends before any line that may be reported,
// and the caller's problems and the table's come in the order of their lines. The first batch is
// always the same, and is kept whole for the caller to choose columns by.
CellBatch DelimitedTable::Next() {
  TextBuffer& window = *window_;
  const bool later = std::exchange(begun_, true);
  size_t rows = 0;
  while (dialect_.columns > 0 && rows < batch_.capacity()) {
    const std::string_view text = window.text();
    if (text.empty()) {
      if (rows > 0 || !Extend()) break;
      continue;
    }
    if (const auto* run = parser_ ? parser_->RunAt(window.lines().data()) : nullptr) {
      if (rows > 0) break;
      return TakeRun(*run);
    }
    const uint64_t line = window.line();
    const bool may_be_comment = std::ranges::count(dialect_.comments, text[0]) > 0;
    if (may_be_comment && later && rows > 0) break;
    if (may_be_comment && IsComment(text, dialect_, window.name(), line)) {
      window.Consume(text.find('\n') + 1, 1);
      continue;
    }
    const std::span<Cell> row = batch_.row(rows);
    const Record record = SplitRecord(text, dialect_.syntax, row);
    if (record.bytes == 0) {
      if (rows > 0) break;
      if (!Extend()) FailOpenQuote(window.name(), line);
      continue;
    }
    if (later && rows > 0 && MayBeReported(record)) break;
    if (record.escaped) Unescape(window.lines(), row.first(std::min(row.size(), record.cells)));
    window.Consume(record.bytes, record.lines);
    if (Accept(record, row, line)) batch_.line(rows++) = line;
  }
  return batch_.First(rows);
}

CellBatch DelimitedTable::NextParsed() {
  if (!parser_ || window_->text().empty()) return {};
  const auto* run = parser_->RunAt(window_->lines().data());
  return run == nullptr ? CellBatch() : TakeRun(*run);
}

// A table that the window holds whole is not worth the buffers.
void DelimitedTable::ParseAhead(const Resources& resources, std::span<const CellUse> uses) {
  const size_t runs = ParallelParser::RunsFor(resources, dialect_.columns);
  if (runs < 2 || window_->HoldsTheRest()) return;
  parser_.emplace(resources, dialect_, uses, std::bind_front(&DelimitedTable::IsPlain, this), runs);
}

bool DelimitedTable::Extend() {
  if (!parser_) return window_->Extend();
  window_->Reserve(parser_->most_bytes());
  if (!window_->Extend(parser_->wanted_bytes())) return false;
  parser_->Parse(window_->text());
  return true;
}

CellBatch DelimitedTable::TakeRun(const ParallelParser::Run& run) {
  std::iota(&run.batch.line(0), &run.batch.line(0) + run.rows, window_->line());
  window_->Consume(run.bytes, run.rows);
  mutable_info().blank_line = first_blank_;
  return run.batch.First(run.rows);
}

// A ragged row that is kept is only counted, and most of a table's rows may be such.
bool DelimitedTable::MayBeReported(const Record& record) const {
  return IsFaulty(record, dialect_.columns) &&
         (record.stray || check_.remedy(Problem::kRaggedRow) != Remedy::kKeep);
}

// Whether Accept would take the row as it is.
bool DelimitedTable::IsPlain(const Record& record, std::span<const Cell> row) const {
  return !IsBlankRow(record, row.size()) && !IsFaulty(record, row.size()) && !RepeatsHeader(row);
}

bool DelimitedTable::Accept(const Record& record, std::span<Cell> row, uint64_t line) {
  if (IsBlankRow(record, row.size())) {
    if (first_blank_ == 0) first_blank_ = line;
    return false;
  }
  mutable_info().blank_line = first_blank_;
  if (record.stray) {
    Fail(ErrorKind::kInput,
         "{}: text follows a closing quote; put the whole cell in quotes and double those inside",
         info().Where(line));
  }
  if (HasColumns(record, row.size())) return !RepeatsHeader(row);
  if (row[0].text() == "\x1A") return false;  // The end-of-file mark of DOS.
  check_.Note(Problem::kRaggedRow, [&] {
    return fmt::format("{}: has {} cell{}, but the table has {} columns", info().Where(line),
                       record.cells, record.cells == 1 ? "" : "s", row.size());
  });
  std::ranges::fill(row.subspan(std::min(record.cells, row.size())), Cell{});
  if (check_.remedy(Problem::kRaggedRow) == Remedy::kKeep) return true;
  if (dropped_rows_++ == 0) mutable_info().ragged_line = line;
  return false;
}

// Files that were joined with `cat` have a header each.
bool DelimitedTable::RepeatsHeader(std::span<const Cell> row) const {
  const std::vector<std::string>& headers = dialect_.headers;
  if (headers.empty() || row.back().text() != headers.back()) return false;
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  std::string_view first = row[0].text();
  if (first.starts_with(kByteOrderMark)) first.remove_prefix(kByteOrderMark.size());
  return first == headers[0] && !ParseNumber(first, '.') &&
         std::ranges::equal(row.subspan(1), std::span(headers).subspan(1), {}, &Cell::text);
}

}  // namespace sluice
