#include "storage/input/text_sample.h"

#include <algorithm>
#include <utility>

#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

constexpr size_t kMostRows = 256;
constexpr size_t kLeastRows = 4;
constexpr size_t kEnoughBytes = KiB(64);
// Past this many cells in all, a row keeps only its first few.
constexpr size_t kEnoughCells = 32'768;
constexpr size_t kFewCells = 64;

}  // namespace

TextSample::TextSample(TextBuffer& window, std::string comments)
    : window_(window), comments_(std::move(comments)) {
  size_t bytes = 0;
  uint64_t lines = 0;
  for (size_t rows = 0; rows < kMostRows && (rows < kLeastRows || bytes < kEnoughBytes); ++lines) {
    if (bytes >= MiB(1) && rows > 0) break;
    if (bytes >= kEnoughBytes && rows == 0) {
      window.Consume(std::exchange(bytes, 0), std::exchange(lines, 0));
    }
    if (bytes == window.text().size() && !window.Extend()) break;
    const std::string_view rest = window.text().substr(bytes);
    rows += IsSkipped(rest) ? 0 : 1;
    bytes += rest.find('\n') + 1;
  }
  text_ = window.text().substr(0, bytes);
}

bool TextSample::IsSkipped(std::string_view text) const {
  return comments_.find(text[0]) != std::string::npos ||
         text[text.find_first_not_of(" \t\r")] == '\n';
}

std::vector<SampleRow> TextSample::Split(const Syntax& syntax) const {
  std::vector<SampleRow> rows;
  size_t cells = 0;
  uint64_t line = window_.line();
  for (std::string_view rest = text_; !rest.empty();) {
    Record record{.bytes = rest.find('\n') + 1};
    if (!IsSkipped(rest)) record = SplitRecord(rest, syntax, {});
    if (record.bytes == 0) break;
    if (!record.blank()) {
      const size_t most = cells < kEnoughCells ? kMaxFeatureColumns + kFewCells : kFewCells;
      rows.push_back({line, record, std::vector<Cell>(std::min(record.cells, most))});
      SplitRecord(rest, syntax, rows.back().cells);
      cells += rows.back().cells.size();
    }
    rest.remove_prefix(record.bytes);
    line += record.lines;
  }
  return rows;
}

void TextSample::FailIfQuoteIsOpen(const Syntax& syntax) const {
  uint64_t line = window_.line();
  for (std::string_view rest = text_; !rest.empty(); ++line) {
    if (!IsSkipped(rest) && SplitRecord(rest, syntax, {}).bytes == 0) {
      FailOpenQuote(window_.name(), line);
    }
    rest.remove_prefix(rest.find('\n') + 1);
  }
}

std::span<const SampleRow> BodyOf(std::span<const SampleRow> rows) {
  return rows.subspan(rows.size() / 2);
}

bool LooksNumeric(const Cell& cell) {
  return NumberOf(cell, '.').has_value() || NumberOf(cell, ',').has_value();
}

void FailOpenQuote(const std::string& name, uint64_t line) {
  Fail(ErrorKind::kInput, "{}:{}: a quote opens here and never closes; close it, or double it",
       name, line);
}

}  // namespace sluice
