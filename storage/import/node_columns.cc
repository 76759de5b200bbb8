#include "storage/import/node_columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "storage/base/fail.h"
#include "storage/format/checksum.h"
#include "storage/import/shards.h"
#include "storage/import/values.h"
#include "storage/import/vocabulary.h"
#include "storage/input/column_names.h"
#include "storage/input/text_sample.h"

namespace sluice {
namespace {

using Kind = FeatureField::Kind;

bool Contains(const std::vector<size_t>& columns, size_t column) {
  return std::ranges::count(columns, column) > 0;
}

class Chooser {
 public:
  Chooser(const ImportPlan& plan, const TableInfo& table, const CellBatch& first, bool strict,
          std::vector<std::string>& found)
      : plan_(plan),
        choices_(plan.options.columns),
        table_(table),
        first_(first),
        strict_(strict),
        found_(found) {}

  NodeColumns Choose() {
    categorical_ = Resolve(choices_.categorical, "--categorical", &asked_);
    wanted_ = Resolve(choices_.features, "--feature-columns", &asked_);
    ChooseLabelsAndSplit();
    columns_.id = ChooseId();
    const bool every = choices_.features.empty();
    std::vector<size_t> order = wanted_;
    for (size_t column = 0; column < table_.columns; ++column) {
      const bool other_use = column == columns_.id || table_.IsIndex(column);
      if (Contains(categorical_, column) ? !Contains(wanted_, column) : every && !other_use) {
        order.push_back(column);
      }
    }
    for (const size_t column : order) {
      if (!IsAnswer(column)) {
        AddField(column, /*asked_for=*/!every);
      } else if (IsAsked(column)) {
        Fail(ErrorKind::kUsage, "{}: {} holds the labels or the splits, so it cannot be a feature",
             table_.name, table_.ColumnName(column));
      } else if (column != columns_.split && !Contains(columns_.labels, column)) {
        columns_.withheld.push_back(column);
      }
    }
    return columns_;
  }

 private:
  std::vector<size_t> Resolve(const std::vector<std::string>& choices, std::string_view flag,
                              std::vector<size_t>* asked = nullptr) {
    std::vector<size_t> columns;
    for (const std::string& choice : choices) {
      if (choice.empty() || choice == "none") continue;
      try {
        const std::vector<size_t> range = ResolveRange(table_, choice, flag);
        columns.insert(columns.end(), range.begin(), range.end());
        found_.push_back(choice);
        if (asked != nullptr && range.size() == 1) asked->push_back(range[0]);
      } catch (const Error&) {
        if (strict_) throw;
      }
    }
    return columns;
  }

  void ChooseLabelsAndSplit() {
    if (table_.format == FileFormat::kLinqs) usual_label_ = table_.columns - 1;
    std::optional<size_t> usual_split;
    size_t usual_labels = 0;  // A "y" gives way to any other name, and is not counted.
    for (size_t column = table_.headers.size(); column-- > 0;) {
      if (IsNamedAs(Meaning::kSplit, column)) usual_split = column;
      if (!IsNamedAs(Meaning::kLabel, column)) continue;
      const bool is_y = Lower(table_.headers[column]) == "y";
      if (!is_y || !usual_label_) usual_label_ = column;
      usual_labels += is_y ? 0 : 1;
    }
    if (plan_.labels.empty()) {
      columns_.labels = Resolve(choices_.labels, "--label-column");
      if (choices_.labels.empty() && usual_label_ && !IsAsked(*usual_label_)) {
        if (usual_labels > 1) RefuseTwoUsualColumns(table_, Meaning::kLabel, "--label-column");
        columns_.labels = {*usual_label_};
      }
    }
    if (!plan_.has_split_files() && plan_.options.split_ratio.empty()) {
      const std::vector<size_t> split = Resolve({choices_.split}, "--split-column");
      if (!split.empty()) columns_.split = split[0];
      if (choices_.split.empty()) columns_.split = usual_split;
    }
  }

  bool IsAsked(size_t column) const { return Contains(asked_, column); }

  // Whether a column that the user did not ask for has a usual name for labels or splits.
  bool IsNamedAs(Meaning meaning, size_t column) const {
    const std::string& header = table_.headers[column];
    if (!Means(header, meaning) || IsAsked(column)) return false;
    if (meaning == Meaning::kSplit) return IsText(column);
    // Beside an x, a y is a coordinate.
    return Lower(header) != "y" || std::ranges::count(table_.headers, "x", Lower) == 0;
  }

  // Labels and splits are never features, whichever file they are read from: the model would read
  // the answer.
  bool IsAnswer(size_t column) const {
    return IsOwnAnswer(column) ||
           (!table_.headers.empty() && plan_.answers.contains(PlainName(table_.headers[column])));
  }

  // Whether this table alone shows the column to hold labels or splits.
  bool IsOwnAnswer(size_t column) const {
    if (column == columns_.split || Contains(columns_.labels, column)) return true;
    if (table_.headers.empty()) return column == usual_label_ && !IsAsked(column);
    return IsNamedAs(Meaning::kLabel, column) || IsNamedAs(Meaning::kSplit, column) ||
           (!IsAsked(column) &&
            (NamesSplitMask(table_.headers[column]) || Lower(table_.headers[column]) == "split"));
  }

  std::optional<size_t> ChooseId() const {
    if (choices_.id == "none") return std::nullopt;
    if (!choices_.id.empty()) return ResolveColumn(table_, choices_.id, "--id-column");
    if (table_.format == FileFormat::kNpy) return std::nullopt;
    if (table_.format == FileFormat::kLinqs) return 0;
    if (const auto named = FindColumn(table_, Meaning::kNode)) return named;
    const std::optional<size_t> declared = table_.index_column;
    if (declared && !IsIndexHeader(table_.headers[*declared]) && MayBeId(*declared))
      return declared;
    const size_t lead = table_.columns > 1 && IsIndex(0) && (IsText(1) || EndsInId(1)) ? 1 : 0;
    const bool leads = MayBeId(lead) && (IsText(lead) || EndsInId(lead) || table_.columns == 1);
    if (leads && AreDistinct(lead)) return lead;

    std::vector<size_t> named;
    std::optional<size_t> text;
    for (size_t column = 0; column < table_.headers.size(); ++column) {
      if (!MayBeId(column) || !(EndsInId(column) || IsText(column)) || !AreDistinct(column))
        continue;
      if (EndsInId(column)) named.push_back(column);
      if (!text) text = column;
    }
    if (named.size() == 1) return named[0];
    if (leads) return lead;
    const auto index = std::ranges::find_if(table_.headers, IsIndexHeader);
    const bool indexed =
        index != table_.headers.end() && (IsIndex(0) || table_.format == FileFormat::kParquet);
    std::optional<size_t> doubtful = CountingColumn();
    if (indexed && !doubtful) return index - table_.headers.begin();
    if (!indexed && MayBeId(0) && AreIntegers(0) && AreDistinct(0)) doubtful = 0;
    if (!doubtful) doubtful = text;
    if (!doubtful || first_.rows() < 3) return std::nullopt;
    if (indexed) {
      Fail(ErrorKind::kInput,
           "{}: the ids may be in {} or in the index; pass --id-column {} or --id-column {}",
           table_.name, table_.ColumnName(*doubtful), *doubtful + 1,
           index - table_.headers.begin() + 1);
    }
    Fail(
        ErrorKind::kInput,
        "{}: {} may be node ids or a feature; pass --id-column {}, or --id-column none if row i is "
        "node i",
        table_.name, table_.ColumnName(*doubtful), *doubtful + 1);
  }

  // The first named column of integers that never repeat, if there are rows enough to tell.
  std::optional<size_t> CountingColumn() const {
    constexpr size_t kLeastRows = 16;
    for (size_t column = 0; first_.rows() >= kLeastRows && column < table_.headers.size();
         ++column) {
      if (!IsIndex(column) && AreIntegers(column) && CountDistinct(column) == first_.rows() &&
          MayBeId(column)) {
        return column;
      }
    }
    return std::nullopt;
  }

  bool MayBeId(size_t column) const {
    return !IsOwnAnswer(column) && !Contains(wanted_, column) && !Contains(categorical_, column) &&
           !table_.Is(ColumnType::kTime, column) && !IsList(column) && !HasFractions(column);
  }

  bool IsIndex(size_t column) const { return table_.IsIndex(column); }

  bool EndsInId(size_t column) const {
    return !table_.headers.empty() && sluice::EndsInId(table_.headers[column]);
  }

  template <typename Predicate>
  size_t Count(size_t column, const Predicate& holds) const {
    size_t count = 0;
    for (size_t row = 0; row < first_.rows(); ++row)
      count += holds(first_.row(row)[column]) ? 1 : 0;
    return count;
  }

  // Whether `cell` is a list of Parquet's, "[0.5, 2]", or numbers with no brackets that are not one
  // number.
  bool IsListCell(const Cell& cell) const {
    if (cell.kind == Cell::Kind::kList || IsBracketed(cell)) return true;
    if (cell.kind != Cell::Kind::kText || LooksNumeric(cell) || IsDecoratedNumber(cell))
      return false;
    std::vector<Cell> items;
    AppendNumberItems(cell, table_.decimal, items);
    // A few whole numbers between spaces are a telephone number.
    const bool dialled =
        items.size() < 6 && cell.text().find_first_of(".,;|") == std::string_view::npos;
    return items.size() > 1 && !dialled && std::ranges::all_of(items, LooksNumeric);
  }
  bool IsList(size_t column) const {
    const size_t lists = Count(column, [&](const Cell& cell) { return IsListCell(cell); });
    return table_.Is(ColumnType::kList, column) || 2 * lists > Count(column, IsPresent);
  }

  static bool IsPresent(const Cell& cell) {
    return !cell.null() && !(cell.kind == Cell::Kind::kText && IsMissing(cell.text()));
  }

  bool HasFractions(size_t column) const {
    return Count(column, [&](const Cell& cell) {
             const double value = NumberOf(cell, table_.decimal).value_or(0);
             return std::isfinite(value) && value != std::trunc(value);
           }) > first_.rows() / 2;
  }

  // Whether a column is mostly words, counting each once. A word among numbers, however often it
  // comes, is a mistake or marks a missing value, and reading will point to it.
  bool IsText(size_t column) const {
    const bool declared = table_.Is(ColumnType::kText, column);
    // Digits that were saved as text on purpose are codes, such as postcodes.
    const auto is_code = [](const Cell& cell) {
      return !IsPresent(cell) ||
             (cell.kind == Cell::Kind::kText &&
              cell.text().find_first_not_of("0123456789") == std::string_view::npos);
    };
    if (declared && Count(column, is_code) == first_.rows()) return true;
    std::set<uint64_t> words;
    std::set<uint64_t> numbers;
    std::vector<Cell> items;
    for (size_t row = 0; row < first_.rows(); ++row) {
      const Cell& whole = first_.row(row)[column];
      items.assign(IsListCell(whole) ? 0 : 1, whole);
      if (items.empty()) AppendNumberItems(whole, table_.decimal, items);
      if (items.empty() || !IsPresent(items[0])) continue;
      Digits spare;
      const bool number = LooksNumeric(items[0]) || IsDecoratedNumber(items[0]);
      (number ? numbers : words).insert(Hash(BytesOf(TextOf(items[0], spare))));
    }
    return words.size() > numbers.size();
  }

  bool AreIntegers(size_t column) const {
    return first_.rows() == Count(column, [&](const Cell& cell) {
             Digits spare;
             const std::string_view text = TextOf(cell, spare);
             return cell.kind != Cell::Kind::kReal && !text.empty() &&
                    text.find_first_not_of("-0123456789") == std::string_view::npos;
           });
  }

  // Whether a column's values nearly all differ. A few repeats are mistakes, which the data check
  // will point to.
  bool AreDistinct(size_t column) const { return 10 * CountDistinct(column) >= 9 * first_.rows(); }

  size_t CountDistinct(size_t column) const {
    std::set<uint64_t> seen;
    return Count(column, [&](const Cell& cell) {
      Digits spare;
      return seen.insert(Hash(BytesOf(TextOf(cell, spare)))).second;
    });
  }

  void AddField(size_t column, bool asked_for) {
    FeatureField field{.column = column, .asked = IsAsked(column)};
    if (table_.Is(ColumnType::kNested, column)) {
      Fail(ErrorKind::kInput,
           "{}: {} holds maps or lists of lists; flatten it, or leave it out of --feature-columns",
           table_.name, table_.ColumnName(column));
    }
    if (Contains(categorical_, column)) {
      field.kind = Kind::kCategory;
    } else if (!asked_for && (table_.Is(ColumnType::kTime, column) || IsText(column))) {
      columns_.left_out.push_back(column);
      return;
    } else if (IsList(column)) {
      field.kind = Kind::kList;
      std::vector<Cell> items;
      for (size_t row = 0; row < first_.rows() && items.empty(); ++row) {
        if (IsListCell(first_.row(row)[column]))
          AppendNumberItems(first_.row(row)[column], table_.decimal, items);
      }
      if (items.empty()) {
        Fail(ErrorKind::kInput,
             "{}: the lists in {} are empty in the first {} rows, so their length is unknown; "
             "start with a row that has one, or leave it out of --feature-columns",
             table_.name, table_.ColumnName(column), first_.rows());
      }
      field.width = items.size();
    } else {
      // The columns of these formats are one vector, such as a bag of words.
      field.scalar = table_.format != FileFormat::kNpy && table_.format != FileFormat::kLinqs &&
                     !(plan_.is_layout() && plan_.options.features.empty());
    }
    columns_.fields.push_back(field);
  }

  const ImportPlan& plan_;
  const ColumnChoices& choices_;
  const TableInfo& table_;
  const CellBatch& first_;
  bool strict_;
  std::vector<std::string>& found_;
  std::vector<size_t> categorical_;
  std::vector<size_t> wanted_;
  std::vector<size_t> asked_;  // The features and categories that were named singly.
  std::optional<size_t> usual_label_;
  NodeColumns columns_;
};

std::string ListColumns(const TableInfo& table, const std::vector<size_t>& columns) {
  constexpr size_t kMostListed = 6;
  std::vector<std::string> names;
  for (const size_t column : std::span(columns).first(std::min(columns.size(), kMostListed))) {
    names.push_back(table.ColumnName(column).substr(std::string_view("column ").size()));
  }
  return fmt::format("column{} {}{}", columns.size() == 1 ? "" : "s", fmt::join(names, ", "),
                     columns.size() > kMostListed
                         ? fmt::format(" and {} more", columns.size() - kMostListed)
                         : "");
}

}  // namespace

size_t NodeColumns::width() const {
  size_t floats = 0;
  for (const FeatureField& field : fields) floats += field.width;
  return floats;
}

std::string NodeColumns::Describe(const TableInfo& table) const {
  std::vector<size_t> used(fields.size());
  std::ranges::transform(fields, used.begin(), &FeatureField::column);
  std::string text = id ? "ids in " + table.ColumnName(*id) : "row i is node i";
  text += used.empty() ? "; no features" : "; features in " + ListColumns(table, used);
  if (!left_out.empty()) {
    text += fmt::format("; text and times left out, unless named by --categorical: {}",
                        ListColumns(table, left_out));
  }
  if (!withheld.empty()) {
    text +=
        fmt::format("; named like labels or splits, so left out unless in --feature-columns: {}",
                    ListColumns(table, withheld));
  }
  return text;
}

TableRequest FeatureRequest(const ImportPlan& plan) {
  const ColumnChoices& columns = plan.options.columns;
  return {
      .role = InputRole::kFeatures,
      .options = plan.options.read_features,
      .named_columns = NamedColumns(
          {{columns.id, columns.split}, columns.features, columns.categorical, columns.labels})};
}

NodeColumns ChooseNodeColumns(const ImportPlan& plan, const TableInfo& table,
                              const CellBatch& first, bool strict,
                              std::vector<std::string>& found) {
  return Chooser(plan, table, first, strict, found).Choose();
}

std::vector<size_t> ResolveRange(const TableInfo& table, const std::string& choice,
                                 std::string_view flag) {
  const size_t dots = choice.find("..");
  if (dots == std::string::npos || std::ranges::count(table.headers, choice) > 0) {
    return {ResolveColumn(table, choice, flag)};
  }
  const size_t last = ResolveColumn(table, choice.substr(dots + 2), flag);
  std::vector<size_t> columns;
  for (size_t column = ResolveColumn(table, choice.substr(0, dots), flag); column <= last;
       ++column) {
    columns.push_back(column);
  }
  if (columns.empty())
    Fail(ErrorKind::kUsage, "{}: {} {} runs backwards", table.name, flag, choice);
  return columns;
}

void AppendNumberItems(const Cell& cell, char decimal, std::vector<Cell>& items) {
  AppendItems(cell,
              decimal == ',' && cell.kind == Cell::Kind::kText &&
                      cell.text().find(';') != std::string_view::npos
                  ? "; \n"
                  : ",;| \n",
              items);
}

}  // namespace sluice
