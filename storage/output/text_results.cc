#include "storage/output/text_results.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>

#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"
#include "storage/format/publish.h"
#include "storage/input/cell.h"
#include "storage/io/paths.h"

namespace sluice {
namespace {

constexpr size_t kNumberBytes = 24;  // Holds any integer or float as text, with its separator.

size_t CellBytes(size_t text_bytes) { return (2 * text_bytes) + kNumberBytes; }

size_t MostRowBytes(const ResultSpec& spec) {
  size_t label_bytes = 0;
  for (const std::string& label : spec.labels) label_bytes = std::max(label_bytes, label.size());
  return ((spec.two_ids() ? 2 : 1) * CellBytes(spec.longest_id)) + CellBytes(label_bytes) +
         (spec.values_per_row() * kNumberBytes) +
         (spec.times ? CellBytes(ResultTimes::kMostTextBytes) : 0);
}

size_t TextBytes(const ResultSpec& spec) { return std::max<size_t>(MiB(1), MostRowBytes(spec)); }

// Spreadsheets skip leading spaces, and some read the full-width forms of the signs too.
bool IsFormula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r') || text.starts_with('\n')) return true;
  text = Trim(text);
  constexpr std::array<std::string_view, 8> kSigns = {"=",      "+",      "-",      "@",
                                                      "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  if (std::ranges::none_of(kSigns, [&](std::string_view sign) { return text.starts_with(sign); }))
    return false;
  const bool negative_number = text[0] == '-' &&
                               text.find_first_not_of("0123456789.", 1) == std::string_view::npos &&
                               ParseNumber(text, '.');
  return !negative_number;
}

class TextResults final : public ResultFile {
 public:
  TextResults(const Resources& resources, const ResultSpec& spec, ResultFormat format)
      : spec_(spec),
        format_(format),
        row_bytes_(MostRowBytes(spec)),
        pool_(resources.pool),
        text_(resources.memory.AllocateArray<char>(TextBytes(spec), "the output")),
        file_(resources.fs, FollowLinks(spec.path)) {
    file_.Append(BytesOf(Header()));
  }

  void Write(const ResultRows& rows) override {
    const size_t group = text_.size() / row_bytes_;
    std::vector<std::span<char>> parts(pool_.threads());
    for (size_t first = 0; first < rows.ids.size(); first += group) {
      pool_.ParallelFor(parts.size(), [&](size_t part, int) {
        const Range range = ShareOf(std::min(group, rows.ids.size() - first), parts.size(), part);
        char* const begin = text_.data() + (range.begin * row_bytes_);
        char* end = begin;
        TimeText last;
        for (size_t i = range.begin; i < range.end; ++i) end = Encode(rows, first + i, last, end);
        parts[part] = {begin, end};
      });
      for (const std::span<char> part : parts) file_.Append(std::as_bytes(part));
    }
  }

  void Commit() override { file_.Commit(); }

 private:
  // The time of the row before, which most rows share.
  struct TimeText {
    Time time = 0;
    std::string text;
  };

  std::string Header() const {
    if (format_ == ResultFormat::kMetisParts) return "";
    if (format_ == ResultFormat::kWord2Vec) return fmt::format("{} {}\n", spec_.rows, spec_.dim);
    if (spec_.pairs) return spec_.has_class() ? "src,relation,dst,score\n" : "src,dst,score\n";
    if (spec_.assignment) return "node,part\n";
    std::string header = spec_.labelled_pairs ? "src,dst" : "node";
    if (spec_.times) header += ",time";
    if (!spec_.vectors()) header += ",prediction,score";
    const auto add = [&](const std::string& name) {
      std::string cell(CellBytes(name.size()), '\0');
      header.append(",").append(cell.data(), WriteCsvCell(name, spec_.raw_text, cell.data()));
    };
    for (uint32_t column = 0; column < spec_.dim; ++column)
      add(spec_.column_names.empty() ? fmt::format("e{}", column) : spec_.column_names[column]);
    if (!spec_.second_score.empty()) add(spec_.second_score);
    return header + "\n";
  }

  char* Encode(const ResultRows& rows, size_t row, TimeText& last, char* out) const {
    if (format_ == ResultFormat::kMetisParts) {
      return fmt::format_to(out, FMT_COMPILE("{}\n"), rows.classes[row]);
    }
    const std::string_view id = rows.ids[row];
    const bool csv = format_ == ResultFormat::kCsv;
    if (csv) {
      out = WriteCsvCell(id, spec_.raw_text, out);
    } else if (id.find_first_of(" \t\r\n\v\f") == std::string_view::npos) {
      out = std::ranges::copy(id, out).out;
    } else {
      Fail(ErrorKind::kInput,
           "{}: word2vec text has no quoting, so it cannot hold the id {}; write .parquet instead",
           spec_.path.string(), Quote(id));
    }
    if (spec_.labelled_pairs) {
      *out++ = ',';
      out = WriteCsvCell(rows.second_ids[row], spec_.raw_text, out);
    }
    if (spec_.times) {
      if (last.text.empty() || last.time != rows.times[row])
        last = {rows.times[row], spec_.times->text(rows.times[row])};
      *out++ = ',';
      out = WriteCsvCell(std::string_view(last.text).substr(0, ResultTimes::kMostTextBytes),
                         /*raw=*/true, out);
    }
    if (spec_.has_class()) {
      *out++ = ',';
      out = WriteCsvCell(spec_.labels[rows.classes[row]], spec_.raw_text, out);
    }
    if (spec_.pairs) {
      *out++ = ',';
      out = WriteCsvCell(rows.second_ids[row], spec_.raw_text, out);
    }
    for (const float value :
         std::span(rows.values + (row * spec_.values_per_row()), spec_.values_per_row())) {
      *out++ = csv ? ',' : ' ';
      out = fmt::format_to(out, FMT_COMPILE("{}"), value);
    }
    *out = '\n';
    return out + 1;
  }

  const ResultSpec& spec_;
  ResultFormat format_;
  size_t row_bytes_;
  ThreadPool& pool_;
  Array<char> text_;
  StagedFile file_;
};

}  // namespace

uint64_t TextResultsFootprint(const ResultSpec& spec) {
  return BufferManager::Charge(TextBytes(spec));
}

std::unique_ptr<ResultFile> CreateTextResults(const Resources& resources, const ResultSpec& spec,
                                              ResultFormat format) {
  return std::make_unique<TextResults>(resources, spec, format);
}

std::string_view WithoutFormulaGuard(std::string_view text) {
  return text.starts_with('\'') && IsFormula(text.substr(1)) ? text.substr(1) : text;
}

char* WriteCsvCell(std::string_view text, bool raw, char* out) {
  const bool guard = !raw && IsFormula(text);
  // Some readers cut at semicolons and tabs too, trim spaces, or take # for a comment.
  const auto special = [](char c) {
    return c == ',' || c == '"' || c == '\n' || c == '\r' || c == ';' || c == '\t' || c == '#';
  };
  if (!guard && std::ranges::none_of(text, special) && Trim(text).size() == text.size()) {
    return std::ranges::copy(text, out).out;
  }
  *out++ = '"';
  if (guard) *out++ = '\'';
  for (const char c : text) {
    if (c == '"') *out++ = '"';
    *out++ = c;
  }
  *out = '"';
  return out + 1;
}

}  // namespace sluice
