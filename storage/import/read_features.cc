#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <set>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/import/id_cells.h"
#include "storage/import/node_columns.h"
#include "storage/import/reading.h"
#include "storage/import/row_converter.h"
#include "storage/import/shards.h"
#include "storage/import/space.h"
#include "storage/import/values.h"
#include "storage/import/vocabulary.h"
#include "storage/input/column_names.h"
#include "storage/input/npy_array.h"

namespace sluice {
namespace {

using Kind = FeatureField::Kind;

constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

void CheckWidth(const std::string& name, uint64_t width) {
  if (width > kMaxFeatureColumns) {
    Fail(ErrorKind::kInput, "{}: makes {} feature columns, and the limit is {}", name, width,
         kMaxFeatureColumns);
  }
}

bool LacksCategory(const Cell& cell) {
  return cell.null() || (cell.kind == Cell::Kind::kReal && std::isnan(cell.real));
}

// Reads the shards of one node table after another.
class FeatureReader {
 public:
  explicit FeatureReader(Reading& reading)
      : reading_(reading),
        job_(reading.job),
        tables_(job_.state.node_tables),
        stored_values_(job_.options().feature_type, job_.check),
        scaled_values_(FeatureType::kF32, job_.check),
        shards_(job_.resources, job_.plan.features, FeatureRequest(job_.plan), job_.check,
                "features") {}

  void Read() {
    while (Table* table = shards_.NextTable()) {
      IsMatrix(*table) ? CountMatrix(*table) : ReadShard(*table);
    }
    EndTable();
    if (job_.state.matrix_rows > 0) reading_.CountNodes(job_.state.matrix_rows, name_);
    if (job_.state.matrix_rows == 0 && tables_.empty()) {
      Fail(ErrorKind::kInput, "{}: has no rows; leave --features out for a graph with no features",
           job_.plan.features[0].name());
    }
    CheckChoicesWereFound();
    CountColumns();
  }

 private:
  // An array that is taken whole is copied by a later stage, which opens it again. An append
  // spools it, since its rows go among the parent's.
  bool IsMatrix(Table& table) const {
    const ColumnChoices& choices = job_.options().columns;
    const NpyArray* array = table.array();
    return !job_.plan.appends && array != nullptr && array->header().TypeName() != "text" &&
           shards_.source().stamp &&
           NamedColumns({{choices.id}, choices.features, choices.categorical}).empty() &&
           (choices.labels.empty() || !job_.plan.labels.empty());
  }

  void CountMatrix(Table& table) {
    const uint64_t columns = table.array()->columns();
    if (name_.empty()) {
      name_ = table.info().name;
      job_.info().feature_dim = columns;
      Prepare(columns);
    }
    if (!tables_.empty() || columns != job_.info().feature_dim) FailMismatch(table.info());
    shards_.Announce("row i is node i");
    reading_.by_position = true;
    job_.state.matrix_rows += table.array()->rows();
  }

  void Prepare(uint64_t width) const {
    CheckWidth(name_, width);
    job_.resources.memory.Require(width * kBytesPerFeatureColumn,
                                  fmt::format("{}: a row of {} features", name_, width));
  }

  void ReadShard(Table& table) {
    const TableInfo& info = table.info();
    if (job_.state.matrix_rows > 0) FailMismatch(info);
    const bool continues = !tables_.empty() && Continues(info);
    if (continues) table.Select(UsedColumns());
    const CellBatch batch = shards_.NextBatch();
    if (batch.rows() == 0) return;
    if (!continues) StartTable(info, batch);
    shards_.Announce(columns_.Describe(info));
    Borrow(reading_.labels, info, columns_.labels);
    if (columns_.split) Borrow(reading_.splits, info, {*columns_.split});

    std::optional<IdCells> ids;
    if (columns_.id)
      ids.emplace(info, batch, std::array{*columns_.id}, job_.options().text_ids, job_.check);
    if (columns_.id) reading_.CheckSided(info, batch, *columns_.id);
    table.ParseAhead(job_.resources, Uses(info));
    RowConverter::Rules rules;
    if (ids && columns_.id) rules = {.ids = &*ids, .id_columns = {*columns_.id}};
    rules.read_plain_values = [&](std::span<const Cell> row, std::byte* out) {
      return ReadPlainValues(info, row, reinterpret_cast<float*>(out));
    };
    rules.read_row = [&](std::span<const Cell> row, uint64_t line, Cell* id, std::byte* out) {
      if (ids && columns_.id && !ids->Take(row[*columns_.id], line, *id)) return false;
      return ReadValues(info, line, row, reinterpret_cast<float*>(out));
    };
    RowConverter(job_.resources, reading_.spool, info, std::move(rules)).ReadTable(shards_, batch);
    ids ? reading_.EndIds(*ids) : reading_.EndPositions(shards_);
  }

  // Whether `table` is another shard of the table under way. If its columns are in another order,
  // this follows them.
  bool Continues(const TableInfo& table) {
    if (table.headers == headers_) return table.columns == column_count_;
    // Of the slices of one data frame, the one that starts at row 0 stores no index.
    const auto without_index = [](std::span<const std::string> names) {
      return names.first(names.size() - (!names.empty() && IsIndexHeader(names.back()) ? 1 : 0));
    };
    if (!headers_.empty() && columns_.id != without_index(headers_).size() &&
        table.format == FileFormat::kParquet &&
        std::ranges::equal(without_index(table.headers), without_index(headers_))) {
      return true;
    }
    if (!std::ranges::is_permutation(table.headers, headers_)) return false;
    const auto follow = [&](size_t& column) {
      column = std::ranges::find(table.headers, headers_[column]) - table.headers.begin();
    };
    for (FeatureField& field : columns_.fields) follow(field.column);
    std::ranges::for_each(columns_.labels, follow);
    std::ranges::for_each(columns_.left_out, follow);
    std::ranges::for_each(columns_.withheld, follow);
    if (columns_.id) follow(*columns_.id);
    if (columns_.split) follow(*columns_.split);
    headers_ = table.headers;
    return true;
  }

  std::vector<size_t> UsedColumns() const {
    std::vector<size_t> used(columns_.fields.size());
    std::ranges::transform(columns_.fields, used.begin(), &FeatureField::column);
    if (columns_.id) used.push_back(*columns_.id);
    return used;
  }

  // Where a column is read in two ways, it stays text.
  std::vector<CellUse> Uses(const TableInfo& table) const {
    std::vector<CellUse> uses(table.columns);
    std::vector<int> readers(table.columns);
    const auto read = [&](size_t column, CellUse use) {
      uses[column] = readers[column]++ == 0 ? use : CellUse::kOther;
    };
    for (const FeatureField& field : columns_.fields)
      read(field.column, field.kind == Kind::kNumber ? CellUse::kNumber : CellUse::kOther);
    if (columns_.id) read(*columns_.id, CellUse::kId);
    return uses;
  }

  void StartTable(const TableInfo& table, const CellBatch& first) {
    EndTable();
    const bool joined = !tables_.empty();
    HoldNames(job_, table.columns);
    const bool had_ids = columns_.id.has_value();
    columns_ =
        ChooseNodeColumns(job_.plan, table, first, job_.options().features.size() <= 1, found_);
    if (joined && (!had_ids || !columns_.id || table.headers.empty())) FailMismatch(table);

    NodeTable& stored = tables_.emplace_back();
    std::set<std::string> names;
    for (const FeatureField& field : columns_.fields) {
      const std::string name = table.headers.empty() ? "" : table.headers[field.column];
      if (!name.empty() && earlier_names_.contains(name)) FailMismatch(table);
      names.insert(name);
      CheckWidth(table.name, stored.columns.size() + field.width);
      for (size_t i = 0; i < field.width; ++i) {
        const bool item = field.kind == Kind::kList && !name.empty();
        stored.columns.push_back({.name = item ? fmt::format("{}[{}]", name, i) : name,
                                  .categorical = field.kind == Kind::kCategory,
                                  .scalar = field.scalar,
                                  .asked = field.asked});
      }
      if (field.kind == Kind::kCategory) {
        categories_.emplace_back(job_.resources.memory,
                                 "categories of " + table.ColumnName(field.column),
                                 "leave it out of --categorical");
      }
    }
    earlier_names_.merge(names);
    name_ = table.name;
    headers_ = table.headers;
    column_count_ = table.columns;
    HoldNames(job_);
    Prepare(columns_.width());
    if (columns_.id && !joined && !table.headers.empty())
      reading_.id_header = table.headers[*columns_.id];
    if (columns_.id && !joined)
      reading_.node_table =
          job_.options().features.empty() ? name_ : Source{job_.options().features[0]}.name();
    reading_.spool.Begin(columns_.id ? 1 : 0, columns_.width() * sizeof(float), /*declares=*/true);
  }

  void EndTable() {
    if (tables_.empty()) return;
    NodeTable& table = tables_.back();
    table.section = reading_.spool.section();
    if (!columns_.id) reading_.CountNodes(table.section.rows, name_);
    for (RawColumn& column : table.columns) {
      if (!column.categorical) continue;
      auto [words, places] = categories_.front().Sort({}, &job_.check);
      column.categories = std::move(words);
      column.category_of_code = std::move(places);
      categories_.pop_front();
    }
    HoldNames(job_);
  }

  // As ReadValues, but returns false at a list, a new category, or a number that is missing or does
  // not fit. It is thread-safe.
  bool ReadPlainValues(const TableInfo& table, std::span<const Cell> row, float* out) const {
    auto category = categories_.begin();
    for (const FeatureField& field : columns_.fields) {
      const Cell& cell = row[field.column];
      if (field.kind == Kind::kNumber) {
        const auto value =
            cell.kind == Cell::Kind::kReal ? cell.real : NumberOf(cell, table.decimal);
        if (!value || !CheckOf(field).Fits(*value)) return false;
        *out++ = static_cast<float>(*value);
        continue;
      }
      if (field.kind != Kind::kCategory || cell.kind == Cell::Kind::kList) return false;
      const Vocabulary& known = *category++;
      if (LacksCategory(cell)) {
        *out++ = kMissing;
      } else if (const auto code = known.Find(cell)) {
        *out++ = static_cast<float>(*code);
      } else {
        return false;
      }
    }
    return true;
  }

  // Returns false to drop the row.
  bool ReadValues(const TableInfo& table, uint64_t line, std::span<const Cell> row, float* out) {
    auto category = categories_.begin();
    for (const FeatureField& field : columns_.fields) {
      const Cell& cell = row[field.column];
      if (field.kind == Kind::kNumber) {
        *out++ = ValueOf(table, line, field, cell, table.decimal);
      } else if (field.kind == Kind::kCategory) {
        if (cell.kind == Cell::Kind::kList)
          FailNotANumber(table, line, field.column, cell, "a category is one value");
        *out++ = LacksCategory(cell) ? kMissing
                                     : static_cast<float>(category->CodeOf(cell, table, line));
        ++category;
      } else if (ReadList(table, line, field, cell, out)) {
        out += field.width;
      } else {
        return false;
      }
    }
    return true;
  }

  bool ReadList(const TableInfo& table, uint64_t line, const FeatureField& field, const Cell& cell,
                float* out) {
    items_.clear();
    if (cell.kind != Cell::Kind::kText || !IsMissing(cell.text()))
      AppendNumberItems(cell, table.decimal, items_);
    if (!items_.empty() && items_.size() != field.width) {
      job_.check.Note(Problem::kRaggedRow, [&] {
        return fmt::format("{}: the list in {} has {} values, but the first has {}",
                           table.Where(line), table.ColumnName(field.column), items_.size(),
                           field.width);
      });
      if (job_.check.remedy(Problem::kRaggedRow) != Remedy::kKeep) return false;
    }
    items_.resize(field.width);
    for (const Cell& item : items_) {
      const bool comma =
          item.kind == Cell::Kind::kText && item.text().find(',') != std::string_view::npos;
      *out++ = ValueOf(table, line, field, item, comma ? ',' : '.');
    }
    return true;
  }

  float ValueOf(const TableInfo& table, uint64_t line, const FeatureField& field, const Cell& cell,
                char decimal) const {
    const auto value = cell.kind == Cell::Kind::kReal ? cell.real : NumberOf(cell, decimal);
    if (!value) {
      FailNotANumber(table, line, field.column, cell,
                     "if it marks a missing value, leave such cells empty; if the column holds "
                     "names, pass it to --categorical or leave it out of --feature-columns");
    }
    const ValueCheck& check = CheckOf(field);
    return check.Fits(*value) ? static_cast<float>(*value)
                              : check.Mend(*value, table, line, field.column);
  }

  const ValueCheck& CheckOf(const FeatureField& field) const {
    const std::optional<FeatureScaling>& scaling = job_.options().scaling;
    const bool scaled = scaling ? scaling != FeatureScaling::kNone : field.scalar;
    return scaled ? scaled_values_ : stored_values_;
  }

  void Borrow(Reading::Borrowed& borrowed, const TableInfo& table,
              const std::vector<size_t>& columns) {
    if (columns.empty()) return;
    if (!shards_.source().stamp) {
      Fail(ErrorKind::kUsage,
           "{}: labels and splits cannot come from a pipe of features; save it as a file",
           table.name);
    }
    const auto choice = [&](size_t column) {
      const bool named = !table.headers.empty() && !table.headers[column].empty() &&
                         !IntegerOf(table.headers[column]);
      return named ? table.headers[column] : std::to_string(column + 1);
    };
    if (borrowed.sources.empty()) {
      std::ranges::transform(columns, std::back_inserter(borrowed.columns), choice);
      borrowed.id = columns_.id ? choice(*columns_.id) : "none";
    }
    borrowed.sources.push_back(shards_.source());
  }

  void CheckChoicesWereFound() const {
    const ColumnChoices& choices = job_.options().columns;
    std::vector<std::string> names = NamedColumns({choices.features, choices.categorical});
    if (job_.plan.labels.empty()) names = NamedColumns({names, choices.labels});
    if (!job_.plan.has_split_files()) names = NamedColumns({names, {choices.split}});
    for (const std::string& name : names) {
      if (std::ranges::count(found_, name) == 0) {
        Fail(ErrorKind::kUsage, "no table in --features has the column {}", Quote(name));
      }
    }
  }

  void CountColumns() const {
    uint64_t width = 0;
    for (const NodeTable& table : tables_) {
      for (const RawColumn& raw : table.columns)
        width += raw.categorical ? raw.categories.size() : 1;
    }
    CheckWidth(name_, width);
    if (!tables_.empty()) job_.info().feature_dim = width;
    Prepare(job_.info().feature_dim);
  }

  [[noreturn]] void FailMismatch(const TableInfo& table) const {
    Fail(ErrorKind::kInput,
         "{}: its columns differ from those of {}; shards need the same columns, and tables to "
         "join need ids and headers, with no feature in common",
         table.name, name_);
  }

  Reading& reading_;
  const ImportJob& job_;
  std::vector<NodeTable>& tables_;
  ValueCheck stored_values_;
  ValueCheck scaled_values_;  // Scaling brings large values into range.
  Shards shards_;
  std::vector<std::string> found_;
  std::set<std::string> earlier_names_;
  std::vector<Cell> items_;

  // The next members describe the table under way.
  std::string name_;
  std::vector<std::string> headers_;
  size_t column_count_ = 0;
  NodeColumns columns_;
  std::deque<Vocabulary> categories_;
};

}  // namespace

void ReadFeatures(Reading& reading) {
  if (!reading.job.plan.features.empty()) FeatureReader(reading).Read();
}

}  // namespace sluice
