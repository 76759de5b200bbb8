#include "storage/input/parallel_parser.h"

#include <algorithm>
#include <utility>

namespace sluice {

size_t ParallelParser::RunsFor(const Resources& resources, size_t columns) {
  constexpr uint64_t kMemoryShare = 32;
  const uint64_t threads = resources.pool.threads();
  const uint64_t each = BatchBuffer::Footprint(columns) + kMostRunBytes;
  return threads == 1 ? 0
                      : std::min(2 * threads, resources.memory.available() / kMemoryShare / each);
}

ParallelParser::ParallelParser(const Resources& resources, const Dialect& dialect,
                               std::span<const CellUse> uses, IsPlain is_plain, size_t runs)
    : pool_(resources.pool),
      dialect_(dialect),
      uses_(uses.begin(), uses.end()),
      is_plain_(std::move(is_plain)),
      runs_(runs),
      next_(runs) {
  uses_.resize(dialect.columns);
  pool_.ParallelFor(runs, [&](size_t i, int) {
    runs_[i].batch = BatchBuffer(resources.memory, dialect.columns);
  });
}

void ParallelParser::Parse(std::string_view text) {
  const auto line_start = [&](size_t at) { return at == 0 ? 0 : text.find('\n', at - 1) + 1; };
  pool_.ParallelFor(runs_.size(), [&](size_t i, int) {
    const Range share = ShareOf(text.size(), runs_.size(), i);
    const size_t begin = line_start(share.begin);
    ParseRun(text.substr(begin, line_start(share.end) - begin), runs_[i]);
  });
  next_ = 0;

  // A run of rows like these is to fill four fifths of its batch.
  size_t bytes = 0;
  size_t rows = 0;
  for (const Run& run : runs_) {
    bytes += run.bytes;
    rows += run.rows;
  }
  if (rows == 0) return;
  const size_t filling = bytes * runs_[0].batch.capacity() / rows * 4 / 5;
  run_bytes_ = std::clamp(filling, kLeastRunBytes, kMostRunBytes);
}

void ParallelParser::ParseRun(std::string_view text, Run& run) const {
  const char* const start = text.data();
  size_t rows = 0;
  for (; !text.empty() && rows < run.batch.capacity(); ++rows) {
    if (std::ranges::count(dialect_.comments, text[0]) > 0) break;
    const std::span<Cell> row = run.batch.row(rows);
    const Record record = SplitRecord(text, dialect_.syntax, row);
    if (record.bytes == 0 || record.lines > 1 || record.escaped || !is_plain_(record, row)) break;
    Convert(row);
    text.remove_prefix(record.bytes);
  }
  run.start = start;
  run.bytes = text.data() - start;
  run.rows = rows;
}

void ParallelParser::Convert(std::span<Cell> row) const {
  for (size_t column = 0; column < row.size(); ++column) {
    Cell& cell = row[column];
    if (cell.null()) continue;
    if (uses_[column] == CellUse::kId) {
      if (const auto id = ParseCanonical(cell.text())) cell = Cell::Unsigned(*id);
    } else if (uses_[column] == CellUse::kNumber) {
      if (const auto number = ParseNumber(cell.text(), dialect_.decimal))
        cell = Cell::Real(*number, sizeof(double));
    }
  }
}

const ParallelParser::Run* ParallelParser::RunAt(const char* place) {
  while (next_ < runs_.size() && (runs_[next_].rows == 0 || runs_[next_].start < place)) ++next_;
  return next_ < runs_.size() && runs_[next_].start == place ? &runs_[next_] : nullptr;
}

}  // namespace sluice
