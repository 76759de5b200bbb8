#include "storage/relational/tables_plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/import/class_names.h"
#include "storage/input/column_names.h"
#include "storage/relational/describe_sets.h"
#include "storage/relational/periods.h"
#include "storage/schema/cells.h"
#include "storage/schema/table_reader.h"

namespace sluice {
namespace {

// The first labels decide whether a task's are classes or real values.
constexpr uint64_t kSampledLabels = 4096;
constexpr uint64_t kMostRowsForLabels = 100'000;

struct FirstLabels {
  bool numbers = true;
  bool fractions = false;
  bool binary = true;
};

FirstLabels LookAtLabels(const Resources& resources, const TableFile& file,
                         const TaskSchema& task) {
  DataCheck uncounted;
  TableReader reader(resources, file, uncounted, "a sample");
  std::vector<size_t> columns;
  columns.reserve(task.labels.size());
  for (const Mention& label : task.labels) columns.push_back(reader.Find(label));
  reader.Select(columns);
  FirstLabels first;
  uint64_t labels = 0;
  uint64_t rows = 0;
  for (CellBatch batch = reader.Next(); batch.rows() > 0; batch = reader.Next()) {
    for (size_t row = 0; row < batch.rows(); ++row) {
      if (labels >= kSampledLabels || rows++ == kMostRowsForLabels) return first;
      for (const size_t column : columns) {
        const Cell& cell = batch.row(row)[column];
        const auto value = NumberOf(cell, reader.shard().decimal);
        if (value && std::isnan(*value)) continue;
        ++labels;
        first.numbers &=
            value.has_value() &&
            (columns.size() > 1 || cell.kind != Cell::Kind::kText || !MayBeList(cell.text()));
        first.fractions |= IsFraction(value.value_or(0));
        first.binary &= value == 0 || value == 1;
      }
    }
  }
  return first;
}

void ChooseLabelForm(const Resources& resources, const TableFile& file, const TaskTable& stored,
                     PlannedExamples& examples) {
  const TaskSchema& task = *examples.schema;
  const bool several = task.labels.size() > 1;
  const LabelKind kind = task.kind.value_or(stored.info.label_kind);
  bool reals = kind == LabelKind::kReal;
  if (kind == LabelKind::kNone) {
    const FirstLabels first = LookAtLabels(resources, file, task);
    reals = first.numbers && (several ? !first.binary : first.fractions);
    examples.whole_numbers = first.numbers;
  } else if (!task.kind) {
    examples.whole_numbers = std::ranges::all_of(
        stored.labels, [](const std::string& name) { return IntegerOf(name).has_value(); });
  }
  examples.form = several ? LabelForm::kMatrix : LabelForm::kWords;
  if (reals) examples.form = LabelForm::kReals;
  if (task.labels.size() > kMaxClasses) {
    Fail(ErrorKind::kInput, "{}: names {} columns of labels, and the limit is {}", task.where,
         task.labels.size(), kMaxClasses);
  }
  if (stored.info.label_kind == LabelKind::kReal &&
      (task.labels.size() != stored.info.classes ||
       (several && !std::ranges::equal(task.labels, stored.labels, {}, &Mention::name)))) {
    Fail(ErrorKind::kInput,
         "{}: {} has {} columns of labels in the parent; name the same, in order", task.where,
         task.name, stored.info.classes);
  }
}

// The columns that a table must have.
std::vector<Mention> ColumnsOf(const PlannedTable& table) {
  std::vector<Mention> columns = {table.time, table.weight};
  for (const PlannedKey& key : table.keys) columns.push_back(key.column);
  for (const PlannedExamples& examples : table.examples) {
    const TaskSchema& task = *examples.schema;
    columns.insert(columns.end(), task.labels.begin(), task.labels.end());
    columns.push_back(examples.time);
    columns.push_back(task.split.column);
  }
  std::erase_if(columns, [](const Mention& column) { return column.empty(); });
  return columns;
}

// Whether the features of `table` could give a task's answers away by name: the task labels its
// rows, or is read from the same files.
bool MayHoldAnswers(const PlannedTable& table, const TaskSchema& task) {
  return task.file.paths == table.file.paths ||
         (table.kind == PlannedTable::Kind::kNodes && task.node.type == table.name);
}

void WithholdNamesakes(const Resources& resources, const SchemaFile& schema, PlannedTable& table) {
  for (const TaskSchema& task : schema.tasks) {
    if (!MayHoldAnswers(table, task)) continue;
    std::vector<Mention> answers = task.labels;
    if (!task.split.column.empty()) answers.push_back(task.split.column);
    std::erase_if(table.fields, [&](const Field& field) {
      const std::string name = PlainName(field.name);
      const auto same = [&](const Mention& answer) { return PlainName(answer.name) == name; };
      // A table with no header has only numbers for names.
      if (name.empty() || (IntegerOf(name) && task.file.paths != table.file.paths) ||
          std::ranges::none_of(answers, same)) {
        return false;
      }
      resources.monitor.Notice(fmt::format(
          "{}: column {} is named as the labels or splits of {} are, so it is left out unless it "
          "is among the `features`",
          table.name, Quote(field.name), task.name));
      return true;
    });
  }
}

void ChooseFieldsOf(const Resources& resources, TablesPlan& plan, PlannedTable& table) {
  const bool nodes = table.kind == PlannedTable::Kind::kNodes;
  const FeatureChoice& choice = nodes ? plan.schema.FindNodes(table.name)->features
                                      : plan.schema.FindEdges(table.name)->features;
  table.fields = ChooseFields(resources, table.file, choice);
  if (!choice.only) WithholdNamesakes(resources, plan.schema, table);
  (nodes ? plan.sets.nodes[table.keys[0].set].fields : plan.sets.edges[table.edges].fields) =
      table.fields;
  if (table.reverse) plan.sets.edges[*table.reverse].fields = table.fields;
}

// The parent's fields stay, so a task that an append adds cannot take one of them as its label.
void RefuseLabelsAmongFields(const TablesPlan& plan, const PlannedExamples& examples) {
  const TaskTable& task = plan.sets.tasks[examples.task];
  if (task.info.links || examples.task < plan.parent->tasks().size()) return;
  const NodeSet& set = plan.sets.nodes[task.set];
  for (const Mention& label : examples.schema->labels) {
    const auto plain = [](const Field& field) { return PlainName(field.name); };
    if (std::ranges::count(set.fields, PlainName(label.name), plain) == 0) continue;
    Fail(ErrorKind::kInput,
         "{}: column {} is a feature of {} in the parent, so it would give the labels away; import "
         "all the tables again, with this task",
         label.where, Quote(label.name), set.name);
  }
}

// Runs steps that do not depend on one another, and reports all their complaints about the input.
class Complaints {
 public:
  template <typename Step>
  void Try(const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      if (std::ranges::count(lines_, error.what()) == 0) lines_.emplace_back(error.what());
    }
  }

  void ThrowIfAny() const {
    if (!lines_.empty()) Fail(ErrorKind::kInput, "{}", fmt::join(lines_, "\n"));
  }

 private:
  std::vector<std::string> lines_;
};

// Returns false if the table is an append's and its files are empty, as on a day with no rows.
bool FindColumns(const Resources& resources, const TablesPlan& plan, const PlannedTable& table,
                 Complaints& complaints) {
  DataCheck uncounted;
  const TableReader reader(resources, table.file, uncounted, table.name);
  if (plan.parent != nullptr && reader.info().columns == 0) return false;
  for (const Mention& column : ColumnsOf(table)) complaints.Try([&] { reader.Find(column); });
  if (plan.parent != nullptr) complaints.Try([&] { RowEncoder(table.fields, reader, table.file); });
  return true;
}

}  // namespace

std::optional<size_t> TablesPlan::TableOf(NodeSetId set) const {
  for (size_t i = 0; i < tables.size(); ++i) {
    if (tables[i].kind == PlannedTable::Kind::kNodes && tables[i].keys[0].set == set) return i;
  }
  return std::nullopt;
}

TablesPlan PlanTables(const Resources& resources, const SchemaFile& schema,
                      const ImportOptions& options, const Graph* parent) {
  TablesPlan plan{.schema = schema, .options = options, .parent = parent};
  DescribeSets(plan);
  Complaints complaints;
  std::erase_if(plan.tables, [&](const PlannedTable& table) {
    bool has_rows = true;
    complaints.Try([&] { has_rows = FindColumns(resources, plan, table, complaints); });
    return !has_rows;
  });
  for (PlannedTable& table : plan.tables) {
    if (parent == nullptr && table.kind != PlannedTable::Kind::kExamples) {
      complaints.Try([&] { ChooseFieldsOf(resources, plan, table); });
    }
    for (PlannedExamples& examples : table.examples) {
      complaints.Try([&] { GivenPeriods(*examples.schema, plan.sets.tasks[examples.task]); });
      if (examples.schema->links()) continue;
      complaints.Try([&] {
        ChooseLabelForm(resources, table.file, plan.sets.tasks[examples.task], examples);
        if (parent != nullptr) RefuseLabelsAmongFields(plan, examples);
      });
    }
  }
  complaints.ThrowIfAny();
  return plan;
}

}  // namespace sluice
