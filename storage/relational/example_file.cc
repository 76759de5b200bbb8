#include "storage/relational/example_file.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/ids/id_key.h"
#include "storage/import/class_names.h"
#include "storage/import/values.h"

namespace sluice {
namespace {

constexpr uint32_t kNoClass = UINT32_MAX;

// The words of the label follow the head.
struct ExampleHead {
  Time time = kEndOfTime;
  uint16_t present = 0;  // Whether the row has a label, and is or may be in a split.
  uint16_t split = kNoSplit;
  uint32_t words = 0;
};

std::vector<std::string> ClassNamesOf(const TaskTable& task) {
  std::vector<std::string> names = task.labels;
  while (names.size() < task.info.classes) names.push_back(std::to_string(names.size()));
  return names;
}

// The truth that a word stands for, in any of the ways that programs write one.
std::optional<bool> TruthOf(std::string_view word) {
  const std::string lower = Lower(word);
  if (IsAmong(lower, " true t yes y 1 1.0 ")) return true;
  return IsAmong(lower, " false f no n 0 0.0 ") ? std::optional(false) : std::nullopt;
}

uint64_t HashOfKey(const Cell& key) {
  Digits spare;
  return key.null() ? 0 : IdKey(TextOf(key, spare));
}

}  // namespace

bool SplitsByTime(const TaskSchema& schema, const TaskInfo& task) {
  return task.timed && (schema.split.kind == SplitSchema::Kind::kTimes ||
                        schema.split.kind == SplitSchema::Kind::kShares);
}

ExampleSpooler::ExampleSpooler(const TablesJob& job, const PlannedTable& table,
                               const PlannedExamples& plan, const TableReader& reader,
                               uint64_t buffer_bytes)
    : job_(job),
      table_(table),
      plan_(plan),
      schema_(*plan.schema),
      task_(job.sets().tasks[plan.task]),
      reader_(reader),
      kind_(task_.info.label_kind == LabelKind::kNone ? schema_.kind : task_.info.label_kind),
      file_(job.spool, buffer_bytes),
      vocabulary_(job.memory(), "classes", "if they are measurements, give the task kind: real") {
  if (!plan.time.empty()) time_.emplace(reader, plan.time, table.file);
  if (schema_.split.kind == SplitSchema::Kind::kColumn) {
    split_column_ = reader.Find(schema_.split.column);
  } else if (schema_.split.kind == SplitSchema::Kind::kShares) {
    draw_.emplace(schema_.split.shares, job.plan.options.seed);
  }
  const auto code_of = [&](const std::string& name) {
    return vocabulary_.CodeOf(Cell::Text(name), reader.info(), 0);
  };
  if (plan.form != LabelForm::kReals) {
    for (const std::string& name : ClassNamesOf(task_)) code_of(name);
  }
  if (const std::vector<std::string> names = ClassNamesOf(task_); names.size() == 2) {
    const std::optional<bool> first = TruthOf(names[0]);
    if (first && TruthOf(names[1]) == !*first)
      truths_ = {names[*first ? 1 : 0], names[*first ? 0 : 1]};
  }
  for (const Mention& label : schema_.labels) {
    label_columns_.push_back(reader.Find(label));
    if (plan.form == LabelForm::kMatrix) column_codes_.push_back(code_of(label.name));
  }
}

void ExampleSpooler::AddColumns(std::vector<size_t>& columns) const {
  columns.insert(columns.end(), label_columns_.begin(), label_columns_.end());
  if (time_) columns.push_back(time_->column());
  if (split_column_) columns.push_back(*split_column_);
}

void ExampleSpooler::Add(const CellBatch& batch, std::span<const Cell> first,
                         std::span<const Cell> second) {
  for (size_t row = 0; row < batch.rows(); ++row) {
    ExampleHead head;
    words_.clear();
    if (ReadLabel(batch.row(row), batch.lines[row])) {
      head.split = SplitOf(batch.row(row), batch.lines[row], first[row], second[row]);
      head.present = head.split != kNoSplit || SplitsByTime(schema_, task_.info) ? 1 : 0;
    }
    if (head.present != 0) {
      if (time_) head.time = time_->Read(reader_.shard(), batch, row);
      head.words = words_.size();
      in_a_split_.resize(vocabulary_.words().size());
      if (plan_.form == LabelForm::kWords) {
        for (const uint32_t code : words_) in_a_split_[code] = true;
      }
    }
    file_.AppendValue(head);
    for (uint32_t i = 0; i < head.words; ++i) file_.AppendValue(words_[i]);
  }
}

uint8_t ExampleSpooler::SplitOf(std::span<const Cell> row, uint64_t line, const Cell& first,
                                const Cell& second) {
  if (split_column_) {
    const std::optional<uint8_t> split = SplitNamedBy(row[*split_column_]);
    if (split) return *split;
    bad_splits_.Note([&] {
      return fmt::format(
          "{}: the split {} is not train, valid or test; correct it, or leave it empty",
          reader_.shard().Where(line), Quote(row[*split_column_]));
    });
    return kNoSplit;
  }
  if (!draw_) return static_cast<uint8_t>(plan_.split.value_or(Split::kTrain));
  uint64_t hash = HashOfKey(first);
  if (!of_pairs()) return draw_->SplitOf(hash);
  uint64_t other = HashOfKey(second);
  if (table_.undirected && other < hash) std::swap(hash, other);
  return draw_->SplitOf(RandomKey(hash).With(other).bits());
}

bool ExampleSpooler::ReadLabel(std::span<const Cell> row, uint64_t line) {
  if (plan_.form == LabelForm::kNone) return true;
  if (plan_.form == LabelForm::kWords) return ReadWords(row[label_columns_[0]], line);
  return plan_.form == LabelForm::kMatrix ? ReadMatrix(row, line) : ReadReals(row, line);
}

bool ExampleSpooler::ReadWords(const Cell& cell, uint64_t line) {
  const TableInfo& shard = reader_.shard();
  const bool text = cell.kind == Cell::Kind::kText;
  if (cell.null()) return false;
  items_.clear();
  if (kind_ == LabelKind::kMultiLabel || cell.kind == Cell::Kind::kList ||
      (!kind_ && IsBracketed(cell))) {
    AppendLabels(cell, items_);
    lists_ = true;
    if (items_.empty()) return kind_ != LabelKind::kClass;
  } else if (!kind_ && text && MayBeList(cell.text())) {
    Fail(ErrorKind::kInput,
         "{}: the label {} may be one class, several, or a number; give the task kind: class, "
         "multi-label or real",
         shard.Where(line), Quote(cell));
  } else {
    Digits spare;
    const std::optional<bool> truth = truths_.empty() ? std::nullopt : TruthOf(TextOf(cell, spare));
    items_.push_back(truth ? Cell::Text(truths_[*truth ? 1 : 0]) : cell);
  }
  if (items_.size() > (kind_ == LabelKind::kClass ? 1 : kMaxClasses)) {
    Fail(ErrorKind::kInput, "{}: lists {} labels, which is more than a task of its kind takes",
         shard.Where(line), items_.size());
  }
  for (const Cell& item : items_) {
    if (item.null() || (item.kind == Cell::Kind::kReal && std::isnan(item.real))) continue;
    labels_ += item.kind == Cell::Kind::kText && IsMissing(item.text()) ? 0 : 1;
    const size_t known = vocabulary_.words().size();
    words_.push_back(vocabulary_.CodeOf(item, shard, line));
    if (plan_.whole_numbers && words_.back() == known &&
        IsFraction(NumberOf(item, shard.decimal).value_or(0))) {
      Fail(ErrorKind::kInput,
           "{}: the label {} has a fraction, unlike the first; give the task kind: real or class",
           shard.Where(line), Quote(item));
    }
  }
  return !words_.empty();
}

bool ExampleSpooler::ReadMatrix(std::span<const Cell> row, uint64_t line) {
  const TableInfo& shard = reader_.shard();
  const auto is_missing = [&](size_t column) {
    return std::isnan(NumberOf(row[column], shard.decimal).value_or(0));
  };
  if (std::ranges::all_of(label_columns_, is_missing)) return false;
  for (size_t i = 0; i < label_columns_.size(); ++i) {
    const Cell& cell = row[label_columns_[i]];
    const auto value = NumberOf(cell, shard.decimal);
    if (value == 1) {
      words_.push_back(column_codes_[i]);
    } else if (value != 0) {
      Fail(
          ErrorKind::kInput,
          "{}: column {} holds {} among labels of 0 and 1; correct it, or give the task kind: real",
          shard.Where(line), Quote(schema_.labels[i].name), Quote(cell));
    }
  }
  if (kind_ == LabelKind::kClass && words_.size() > 1) {
    Fail(ErrorKind::kInput, "{}: has {} classes; give the task kind: multi-label",
         shard.Where(line), words_.size());
  }
  lists_ = true;
  return kind_ != LabelKind::kClass || !words_.empty();
}

bool ExampleSpooler::ReadReals(std::span<const Cell> row, uint64_t line) {
  const TableInfo& table = reader_.shard();
  const ValueCheck check(FeatureType::kF32, job_.check);
  const std::optional<std::string>& given = job_.plan.options.unlabelled;
  const std::optional<double> unlabelled = given ? ParseNumber(*given, '.') : std::nullopt;
  bool labelled = false;
  for (const size_t column : label_columns_) {
    const auto value = NumberOf(row[column], table.decimal);
    if (!value) FailNotANumber(table, line, column, row[column], "for names, give kind: class");
    float stored = std::numeric_limits<float>::quiet_NaN();
    if (!std::isnan(*value) && value != unlabelled) {
      stored =
          check.Fits(*value) ? static_cast<float>(*value) : check.Mend(*value, table, line, column);
    }
    labelled |= !std::isnan(stored);
    words_.push_back(std::bit_cast<uint32_t>(stored));
  }
  return labelled;
}

// The parent's classes keep their numbers, and new ones follow in the order of their names.
std::vector<uint32_t> ExampleSpooler::NumberClasses() {
  const std::deque<std::string>& words = vocabulary_.words();
  std::vector<std::string> names = ClassNamesOf(task_);
  const size_t stored = names.size();
  const auto [sorted, minus_one_in_doubt] =
      ResolveClasses(vocabulary_,
                     {.file = reader_.info().name,
                      .rows = labels_,
                      .unlabelled = job_.plan.options.unlabelled,
                      .known = plan_.form == LabelForm::kMatrix ? words.size() : stored,
                      .surely_classes = kind_ || lists_,
                      .set_kind = "give the task kind:",
                      .or_kind = "kind:",
                      .no_labels = "choose another label"},
                     job_.check);
  in_a_split_.resize(words.size());
  if (minus_one_in_doubt && in_a_split_[std::ranges::find(words, "-1") - words.begin()]) {
    FailMayBeUnlabelled("-1");
  }
  std::vector<uint32_t> class_of_place(sorted.words.size(), kNoClass);
  for (uint32_t code = 0; code < stored; ++code) class_of_place[sorted.place_of_code[code]] = code;
  for (size_t place = 0; place < class_of_place.size(); ++place) {
    if (class_of_place[place] != kNoClass) continue;
    class_of_place[place] = names.size();
    names.push_back(sorted.words[place]);
  }
  std::vector<uint32_t> classes = sorted.place_of_code;
  for (uint32_t code = 0; code < classes.size(); ++code) {
    if (classes[code] != kNoClass)
      classes[code] = code < stored ? code : class_of_place[classes[code]];
  }
  task_.info.label_kind = kind_.value_or(lists_ ? LabelKind::kMultiLabel : LabelKind::kClass);
  task_.info.classes = names.size();
  task_.labels = AreOwnNumbers(names) ? std::vector<std::string>() : std::move(names);
  return classes;
}

SpooledExamples ExampleSpooler::Finish() {
  SpooledExamples examples{.file = file_.Close()};
  bad_splits_.Report(job_);
  if (time_) {
    // The table reports the faults of its own column of times.
    if (plan_.time.name != table_.time.name) time_->Finish(job_);
    const bool is_new =
        job_.plan.parent == nullptr || plan_.task >= job_.plan.parent->tasks().size();
    if (is_new) task_.time_style.numbers |= time_->numbers();
  }
  if (plan_.form == LabelForm::kReals) {
    task_.info.label_kind = LabelKind::kReal;
    task_.info.classes = label_columns_.size();
    task_.labels.clear();
    for (const Mention& label : schema_.labels) {
      if (label_columns_.size() > 1) task_.labels.push_back(label.name);
    }
  } else if (plan_.form != LabelForm::kNone) {
    examples.class_of_code = NumberClasses();
  }
  return examples;
}

ExampleCursor::ExampleCursor(const TablesJob& job, const SpooledExamples& examples,
                             const TaskTable& task, uint64_t buffer_bytes)
    : examples_(examples),
      kind_(task.info.label_kind),
      stream_(StreamOf(job.memory(), *job.spool.file(examples.file), buffer_bytes)),
      label_(task.info.links ? 0 : task.label_bytes()) {}

bool ExampleCursor::Next() {
  ExampleHead head;
  stream_->ReadValue(head);
  if (head.present == 0) return false;
  time_ = head.time;
  split_ = head.split;
  if (kind_ == LabelKind::kReal) {
    stream_->Read(label_);
    return true;
  }
  std::ranges::fill(label_, std::byte{0});
  // An empty list is a label, but a list of words that all mean none is not.
  bool labelled = head.words == 0;
  for (uint32_t i = 0; i < head.words; ++i) {
    uint32_t code = 0;
    stream_->ReadValue(code);
    const uint32_t label = examples_.class_of_code[code];
    if (label == kNoClass) continue;
    labelled = true;
    if (kind_ == LabelKind::kMultiLabel) {
      label_[label / 8] |= std::byte{1} << (label % 8);
    } else {
      StoreValue(label_.data(), label);
    }
  }
  return labelled;
}

}  // namespace sluice
