// Which columns of a table are features, and how each is encoded.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include <set>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/input/column_names.h"
#include "storage/input/unicode.h"
#include "storage/schema/cells.h"
#include "storage/schema/value_tally.h"

namespace sluice {
namespace {

struct FieldCandidate {
  // Whether the values so far leave the encoding or the width open.
  bool undecided() const {
    return encoding ? encoding == ColumnEncoding::kVector && tally.values == 0 : tally.values == 0;
  }

  size_t column = 0;
  std::optional<ColumnEncoding> encoding;  // The one that the schema gives.
  ValueTally tally;
};

class FieldChooser {
 public:
  FieldChooser(const Resources& resources, const TableFile& file, const FeatureChoice& choice)
      : resources_(resources), file_(file), choice_(choice) {}

  std::vector<Field> Choose() {
    {
      TableReader reader(resources_, file_, uncounted_, "a sample");
      table_ = reader.info();
      ListCandidates(reader);
      std::vector<FieldCandidate*> all;
      all.reserve(candidates_.size());
      for (FieldCandidate& candidate : candidates_) all.push_back(&candidate);
      TallyFirstRows(reader, all);
    }
    TallyLateColumns();
    std::vector<Field> fields;
    uint64_t cells = 0;
    for (const FieldCandidate& candidate : candidates_) {
      if (std::optional<Field> field = FieldOf(candidate)) {
        cells += field->width;
        told_[std::string(Name(field->encoding))].push_back(field->name);
        fields.push_back(std::move(*field));
      }
    }
    if (cells > kMaxFeatureColumns) {
      Fail(ErrorKind::kInput, "{}: makes {} feature columns, and the limit is {}", table_.name,
           cells, kMaxFeatureColumns);
    }
    std::ranges::sort(fields, {}, &Field::name);
    Tell();
    return fields;
  }

 private:
  void ListCandidates(const TableReader& reader) {
    std::set<size_t> columns;
    std::set<size_t> taken;
    for (const std::string& name : choice_.taken) {
      if (const auto column = reader.TryFind(name)) taken.insert(*column);
    }
    if (choice_.only) {
      for (const Mention& name : *choice_.only) columns.insert(reader.Find(name));
      if (!file_.vectors.empty() && table_.columns > 0) columns.insert(table_.columns - 1);
    }
    for (size_t column = 0; !choice_.only && column < table_.columns; ++column) {
      if (!taken.contains(column) && !IsIndexHeader(table_.headers[column])) columns.insert(column);
    }
    for (const Mention& name : choice_.exclude) columns.erase(reader.Find(name));
    std::map<size_t, ColumnEncoding> encodings;
    for (const auto& [name, encoding] : choice_.encode) {
      const size_t column = reader.Find(name);
      encodings[column] = encoding;
      if (columns.contains(column) || !taken.contains(column)) continue;
      Fail(ErrorKind::kInput,
           "{}: column {} has another part to play, so it is no feature; take it out of `encode`",
           name.where, Quote(name.name));
    }
    if (!file_.vectors.empty()) encodings.emplace(table_.columns - 1, ColumnEncoding::kVector);
    for (const size_t column : columns) {
      const std::string& name = table_.headers[column];
      if (!IsUtf8(name)) Fail(ErrorKind::kInput, "{}: {} is not UTF-8", table_.name, Quote(name));
      reader.Find({name, file_.where});  // Refuses two columns of one name.
      if (table_.Is(ColumnType::kNested, column) && !choice_.only) {
        told_["left out, for holding maps or lists of lists"].push_back(name);
        continue;
      }
      FieldCandidate& candidate = candidates_.emplace_back(FieldCandidate{.column = column});
      if (encodings.contains(column)) candidate.encoding = encodings[column];
    }
  }

  static void Select(TableReader& reader, std::span<FieldCandidate* const> candidates) {
    std::vector<size_t> columns(candidates.size());
    std::ranges::transform(candidates, columns.begin(), &FieldCandidate::column);
    reader.Select(columns);
  }

  void Tally(const TableReader& reader, std::span<const Cell> row,
             FieldCandidate& candidate) const {
    candidate.tally.Add(row[candidate.column], reader.shard().decimal, file_.time_style);
  }

  void TallyFirstRows(TableReader& reader, std::span<FieldCandidate* const> candidates) {
    if (candidates.empty()) return;
    Select(reader, candidates);
    uint64_t rows = 0;
    for (CellBatch batch = reader.Next(); batch.rows() > 0; batch = reader.Next()) {
      for (size_t row = 0; row < batch.rows(); ++row) {
        for (FieldCandidate* candidate : candidates) Tally(reader, batch.row(row), *candidate);
        more_rows_ = ++rows == kTalliedRows;
        if (more_rows_) return;
      }
    }
  }

  // A column that was added to a warehouse lately is empty in all the older rows.
  void TallyLateColumns() {
    std::vector<FieldCandidate*> late;
    for (FieldCandidate& candidate : candidates_) {
      if (candidate.undecided()) late.push_back(&candidate);
    }
    if (late.empty() || !more_rows_) return;
    TableReader reader(resources_, file_, uncounted_, "a sample");
    Select(reader, late);
    for (CellBatch batch = reader.Next(); batch.rows() > 0; batch = reader.Next()) {
      for (size_t row = 0; row < batch.rows(); ++row) {
        for (FieldCandidate* candidate : late) Tally(reader, batch.row(row), *candidate);
        std::erase_if(late, [](const auto* one) { return one->tally.values == kTalliedRows; });
        if (late.empty()) return;
      }
    }
  }

  std::optional<Field> FieldOf(const FieldCandidate& candidate) {
    const std::string& name = table_.headers[candidate.column];
    const ValueTally& tally = candidate.tally;
    const std::optional<ColumnEncoding> encoding =
        candidate.encoding ? candidate.encoding : tally.Encoding(table_, candidate.column);
    if (!encoding || (encoding == ColumnEncoding::kVector && tally.values == 0)) {
      told_["left out, for having no values"].push_back(name);
      return std::nullopt;
    }
    Field field{.name = name, .encoding = *encoding};
    if (encoding == ColumnEncoding::kText) field.width = kTextCells;
    if (encoding == ColumnEncoding::kVector) field.width = std::max(tally.first_length, 1U);
    return field;
  }

  void Tell() const {
    constexpr size_t kMostListed = 8;
    std::vector<std::string> parts;
    for (const auto& [use, names] : told_) {
      const auto listed = std::span(names).first(std::min(names.size(), kMostListed));
      const size_t more = names.size() - listed.size();
      parts.push_back(fmt::format("{}: {}{}", use, fmt::join(listed, ", "),
                                  more > 0 ? fmt::format(" and {} more", more) : ""));
    }
    if (parts.empty()) return;
    resources_.monitor.NoticeOnce(
        fmt::format("{}: {}", file_.paths[0].string(), fmt::join(parts, "; ")));
  }

  const Resources& resources_;
  const TableFile& file_;
  const FeatureChoice& choice_;
  DataCheck uncounted_;
  TableInfo table_;
  std::vector<FieldCandidate> candidates_;
  bool more_rows_ = false;  // Whether the table may go on after the rows that were tallied.
  std::map<std::string, std::vector<std::string>> told_;  // The columns of each use, for a notice.
};

}  // namespace

std::vector<Field> ChooseFields(const Resources& resources, const TableFile& file,
                                const FeatureChoice& choice) {
  return FieldChooser(resources, file, choice).Choose();
}

}  // namespace sluice
