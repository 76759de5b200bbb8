#include <algorithm>
#include <limits>
#include <set>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/import/class_names.h"
#include "storage/import/keyed_table.h"
#include "storage/import/row_buffer.h"
#include "storage/import/space.h"
#include "storage/import/values.h"
#include "storage/import/vocabulary.h"

namespace sluice {
namespace {

// How a row gives its labels.
enum class Form {
  kWords,   // One cell: a label, or a list of them.
  kMatrix,  // A 0 or a 1 for each class.
  kReals,
};

class LabelReader {
 public:
  explicit LabelReader(Reading& reading)
      : reading_(reading),
        job_(reading.job),
        kind_(job_.options().label_kind),
        ids_(reading),
        words_(job_.resources.memory, "classes",
               "if they are measurements, pass --label-kind real") {}

  void Read() {
    const ImportOptions& options = job_.options();
    const bool borrowed = job_.plan.labels.empty();
    KeyedChoices choices = LabelChoices(options.columns);
    std::vector<Source> sources = reading_.labels.sources;
    if (borrowed) {
      choices.id = reading_.labels.id;
      choices.values = reading_.labels.columns;
    }
    for (const LabelSource& source : job_.plan.labels) sources.push_back(source.labels);

    // A node table's ragged rows have been counted once already.
    DataCheck again(options.remedies);
    Shards shards(job_.resources, sources,
                  {borrowed ? InputRole::kFeatures : InputRole::kLabels,
                   borrowed ? options.read_features : options.read_labels,
                   NamedColumns({{choices.id, options.columns.id}, choices.values})},
                  borrowed ? again : job_.check, "labels");
    while (Table* table = shards.NextTable()) {
      const size_t index = &shards.source() - sources.data();
      const KeyedColumns columns = ChooseKeyedColumns(table->info(), choices, reading_.id_header);
      // The later slices of a data frame store the index that the first leaves out.
      if (!columns.id && table->info().format == FileFormat::kParquet) choices.id = "none";
      ReadShard(shards, *table, columns, borrowed ? std::nullopt : job_.plan.labels[index].nodes);
    }
    ids_.Finish();
    if (form_) {
      job_.state.labels = reading_.spool.section();
      Resolve();
    }
    // The new nodes of an append may all lack labels.
    if (!sources.empty() && job_.info().classes == 0 && !(borrowed && job_.plan.appends)) {
      Fail(ErrorKind::kInput, "{}: labels no node; leave it out for a graph with no labels",
           sources[0].name());
    }
  }

 private:
  void ReadShard(Shards& shards, Table& table, const KeyedColumns& columns,
                 const std::optional<Source>& nodes) {
    const TableInfo& info = table.info();
    table.Select(columns.used());
    CellBatch batch = shards.NextBatch();
    if (batch.rows() == 0) return;
    if (!form_) Start(info, columns, batch);
    if (columns.values.size() != width_) {
      Fail(ErrorKind::kInput, "{}: has {} columns of labels, but the first file has {}", info.name,
           columns.values.size(), width_);
    }
    const std::string_view what = form_ == Form::kReals ? "real labels" : "labels";
    shards.Announce(nodes ? fmt::format("{} of the nodes in {}", what, nodes->name())
                          : columns.Describe(info, what));
    ids_.StartShard(info, batch, columns.id, nodes);
    RowBuffer rows(job_.resources.memory, reading_.spool, info);
    for (; batch.rows() > 0; batch = shards.NextBatch()) {
      for (size_t i = 0; i < batch.rows(); ++i) {
        const uint64_t line = batch.lines[i];
        Cell id;
        if (!ids_.Next(batch.row(i), line, id)) continue;
        if (form_ == Form::kReals) {
          ReadReals(info, line, columns, batch.row(i), rows.values<float>());
          *rows.ids() = id;
          rows.Keep(line);
          continue;
        }
        codes_.clear();
        form_ == Form::kWords ? ReadWords(info, line, batch.row(i)[columns.values[0]])
                              : ReadMatrix(info, line, columns, batch.row(i));
        if (codes_.empty()) codes_.push_back(kNoLabelCode);  // It is a node all the same.
        for (const uint32_t code : codes_) {
          *rows.ids() = id;
          *rows.values<uint32_t>() = code;
          rows.Keep(line);
        }
      }
      rows.Flush();
    }
    ids_.EndShard(shards);
  }

  void Start(const TableInfo& table, const KeyedColumns& columns, const CellBatch& first) {
    width_ = columns.values.size();
    file_ = {.name = table.name, .format = table.format};
    HoldNames(job_, width_);
    if (width_ > kMaxClasses) {
      Fail(ErrorKind::kInput, "{}: has {} columns of labels, and the limit is {}", table.name,
           width_, kMaxClasses);
    }
    bool numbers = true;
    bool fractions = false;
    bool binary = true;
    for (size_t row = 0; row < first.rows(); ++row) {
      for (const size_t column : columns.values) {
        const Cell& cell = first.row(row)[column];
        const auto value = NumberOf(cell, table.decimal);
        numbers &= value.has_value() &&
                   (width_ > 1 || cell.kind != Cell::Kind::kText || !MayBeList(cell.text()));
        fractions |= IsFraction(value.value_or(0));
        binary &= value == 0 || value == 1;
      }
    }
    const bool chosen = kind_ || !job_.options().columns.labels.empty();
    if (width_ > 1 && (!numbers || (!binary && !chosen && !table.headers.empty()))) {
      Fail(ErrorKind::kInput,
           "{}: has {} columns that may be the labels; choose with --label-column{}", table.name,
           width_, numbers ? ", or pass --label-kind real to take them all" : "");
    }
    const bool reals =
        kind_ ? kind_ == LabelKind::kReal : numbers && (width_ > 1 ? !binary : fractions);
    form_ = width_ > 1 ? Form::kMatrix : Form::kWords;
    if (reals) form_ = Form::kReals;
    job_.state.label_sets = form_ == Form::kMatrix;
    whole_numbers_ = numbers && !kind_;
    if (width_ > 1 && !table.headers.empty()) {
      for (const size_t column : columns.values) column_names_.push_back(table.headers[column]);
    }
    if (!table.headers.empty()) WithholdNamesakes(table, columns);
    reading_.spool.Begin(1, (reals ? width_ : 1) * sizeof(float), /*declares=*/false);
  }

  // Withholds the columns that are named as the labels are. The plan has done this for a file, but
  // could not look into a pipe.
  void WithholdNamesakes(const TableInfo& table, const KeyedColumns& columns) const {
    std::set<std::string> names;
    for (const size_t column : columns.values) names.insert(PlainName(table.headers[column]));
    for (NodeTable& nodes : job_.state.node_tables) {
      for (RawColumn& column : nodes.columns) {
        if (column.name.empty() || IntegerOf(column.name) ||
            !names.contains(PlainName(column.name)))
          continue;
        column.withheld = true;
        job_.resources.monitor.Notice(fmt::format(
            "column {} is named as the labels are, so it is no feature", Quote(column.name)));
      }
    }
  }

  void ReadWords(const TableInfo& table, uint64_t line, const Cell& cell) {
    items_.clear();
    const bool text = cell.kind == Cell::Kind::kText;
    if (kind_ == LabelKind::kMultiLabel || cell.kind == Cell::Kind::kList ||
        (!kind_ && IsBracketed(cell))) {
      AppendLabels(cell, items_);
      job_.state.label_sets = true;
      if (items_.empty() && !cell.null()) codes_.push_back(kEmptySetCode);
    } else if (!kind_ && text && MayBeList(cell.text())) {
      Fail(ErrorKind::kInput,
           "{}: the label {} may be one class, several, or a number; pass --label-kind class, "
           "multi-label or real",
           table.Where(line), Quote(cell));
    } else {
      items_.push_back(cell);
    }
    if (items_.size() > kMaxClasses) {
      Fail(ErrorKind::kInput, "{}: lists more labels than the limit of {}", table.Where(line),
           kMaxClasses);
    }
    for (const Cell& item : items_) {
      if (item.null() || (item.kind == Cell::Kind::kReal && std::isnan(item.real))) continue;
      labelled_rows_ += item.kind == Cell::Kind::kText && IsMissing(item.text()) ? 0 : 1;
      const size_t known = words_.words().size();
      codes_.push_back(words_.CodeOf(item, table, line));
      if (whole_numbers_ && codes_.back() == known &&
          IsFraction(NumberOf(item, table.decimal).value_or(0))) {
        Fail(ErrorKind::kInput,
             "{}: the label {} has a fraction, unlike the first; pass --label-kind real or class",
             table.Where(line), Quote(item));
      }
    }
  }

  void ReadMatrix(const TableInfo& table, uint64_t line, const KeyedColumns& columns,
                  std::span<const Cell> row) {
    for (uint32_t code = 0; code < width_; ++code) {
      const Cell& cell = row[columns.values[code]];
      const auto value = NumberOf(cell, table.decimal);
      if (value == 1) {
        codes_.push_back(code);
      } else if (value != 0) {
        Fail(ErrorKind::kInput, "{}: {} holds {} in a matrix of 0 and 1; pass --label-kind real",
             table.Where(line), table.ColumnName(columns.values[code]), Quote(cell));
      }
    }
    if (codes_.empty()) codes_.push_back(kEmptySetCode);
  }

  void ReadReals(const TableInfo& table, uint64_t line, const KeyedColumns& columns,
                 std::span<const Cell> row, float* out) const {
    const ValueCheck check(FeatureType::kF32, job_.check);
    const auto unlabelled = ParseNumber(job_.options().unlabelled.value_or(""), '.');
    for (const size_t column : columns.values) {
      const auto value = NumberOf(row[column], table.decimal);
      if (!value)
        FailNotANumber(table, line, column, row[column], "pass --label-kind class for names");
      if (std::isnan(*value) || value == unlabelled) {
        *out++ = std::numeric_limits<float>::quiet_NaN();
      } else {
        *out++ = check.Fits(*value) ? static_cast<float>(*value)
                                    : check.Mend(*value, table, line, column);
      }
    }
  }

  void Resolve() {
    ImportState& state = job_.state;
    job_.info().label_kind =
        form_ == Form::kReals ? LabelKind::kReal : kind_.value_or(LabelKind::kClass);
    if (form_ == Form::kWords) return ResolveWords();
    for (uint32_t code = 0; code < width_; ++code) state.class_of_code.push_back(code);
    job_.info().classes = width_;
    if (!AreOwnNumbers(column_names_)) state.schema.labels = column_names_;
  }

  void ResolveWords() {
    ImportState& state = job_.state;
    const bool layout = job_.plan.is_layout();
    auto [sorted, in_doubt] = ResolveClasses(words_,
                                             {.file = file_.name,
                                              .rows = labelled_rows_,
                                              .unlabelled = job_.options().unlabelled,
                                              .surely_classes = kind_ || layout || state.label_sets,
                                              .layout = layout,
                                              .array = file_.format == FileFormat::kNpy},
                                             job_.check);
    state.minus_one_in_doubt = in_doubt;
    state.class_of_code.assign(sorted.place_of_code.begin(), sorted.place_of_code.end());
    job_.info().classes = sorted.words.size();
    if (!AreOwnNumbers(sorted.words)) state.schema.labels = std::move(sorted.words);
  }

  Reading& reading_;
  const ImportJob& job_;
  std::optional<LabelKind> kind_;
  RowIds ids_;
  Vocabulary words_;
  std::optional<Form> form_;
  TableInfo file_;  // The name and format of the first file.
  size_t width_ = 0;
  uint64_t labelled_rows_ = 0;
  bool whole_numbers_ = false;  // Whether the first rows made classes of numbers.
  std::vector<std::string> column_names_;
  std::vector<Cell> items_;
  std::vector<uint32_t> codes_;
};

}  // namespace

void ReadLabels(Reading& reading) { LabelReader(reading).Read(); }

}  // namespace sluice
