#include "storage/schema/draft_entry.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "storage/input/column_names.h"
#include "storage/schema/yaml.h"

namespace sluice {
namespace {

// A tail is heavy if the mean is this many times the geometric mean.
constexpr double kHeavyTail = 2;
constexpr uint64_t kLeastRowsToJudgeNames = 100;

bool HasWord(std::string_view column, std::string_view words) {
  return std::ranges::any_of(WordsOf(column),
                             [&](const auto& word) { return IsAmong(word, words); });
}

// The `time_unit` in which all of a column's numbers fall between 1973 and 2100, or null.
const char* UnitOfEpochTimes(const ColumnProfile& column) {
  if (column.encoding != ColumnEncoding::kNumber ||
      !HasWord(column.name, " time timestamp ts at date epoch unixtime since ")) {
    return nullptr;
  }
  double scale = 1;
  for (const char* unit : {"seconds", "ms", "us", "ns"}) {
    if (column.least >= 1e8 * scale && column.most <= 4.1e9 * scale) return unit;
    scale *= 1000;
  }
  return nullptr;
}

// How well a column suits the time at which its row became known. 0 if it does not.
int RankAsTime(const ColumnProfile& column) {
  const bool times =
      column.encoding == ColumnEncoding::kDate || UnitOfEpochTimes(column) != nullptr;
  if (!times || column.missing > 0 ||
      HasWord(column.name, " dob birth birthday birthdate born expires expiry due founded ")) {
    return 0;
  }
  if (HasWord(column.name, " updated modified last closed end ended deleted shipped delivered "))
    return 1;
  return HasWord(column.name, " created creation timestamp ts as ") ? 3 : 2;
}

class EntryDrafter {
 public:
  EntryDrafter(std::span<const TableProfile> tables, size_t index, const TableKeys& keys)
      : tables_(tables), table_(tables[index]), keys_(keys) {
    entry_ = {.name = table_.name, .doubts = keys.doubts};
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      if (table_.columns[column].encoding && !IsIndexHeader(NameOf(column))) free_.insert(column);
    }
    if (keys.id) free_.erase(*keys.id);
    for (const FoundReference& reference : keys.references) {
      free_.erase(reference.column);
      if (!reference.doubt.empty()) entry_.doubts.push_back(reference.doubt);
    }
  }

  std::vector<DraftEntry> Draft() {
    Line("file", YamlScalar(table_.path));
    if (keys_.id) Line("id", Column(*keys_.id));
    const bool timed = DraftTime();
    const std::optional<size_t> split =
        Take([](auto& name) { return Means(name, Meaning::kSplit); });
    std::optional<size_t> label = Take([](auto& name) { return Means(name, Meaning::kLabel); });
    const std::vector<FoundReference>& references = keys_.references;
    if (!keys_.id && references.size() == 1 && !label && free_.size() == 1) label = *free_.begin();
    if (!keys_.id && references.size() == 1 && label) {
      entry_.section = DraftEntry::Section::kTasks;
      Line("node", KeyMap(references));
      DraftLabels(entry_, *label, split, timed);
      entry_.doubts.emplace_back("taken for a task; if its rows are events, move it to `nodes`");
      return {entry_};
    }
    if (!keys_.id && references.size() == 2 && !label) {
      entry_.section = DraftEntry::Section::kEdges;
      const size_t src = Means(NameOf(references[1].column), Meaning::kSource) ? 1 : 0;
      Line("src", KeyMap({&references[src], 1}));
      Line("dst", KeyMap({&references[1 - src], 1}));
      if (const auto weight = Take([](auto& name) { return Means(name, Meaning::kWeight); }))
        Line("weight", Column(*weight));
    } else if (!references.empty()) {
      Line("references", KeyMap(references));
    }
    if (split && !label) {
      excluded_.push_back(Column(*split));
      entry_.doubts.push_back(
          fmt::format("{} looks like a split; add a task, with the column that holds the labels",
                      Quote(NameOf(*split))));
    }
    DraftFeatures();
    if (!label) return {entry_};
    DraftEntry task{
        .section = DraftEntry::Section::kTasks,
        .name = fmt::format("{}_{}", table_.name, PlainName(NameOf(*label))),
        .lines = {"node: " + YamlScalar(table_.name)},
        .doubts = {fmt::format("{} is the label only by its name", Quote(NameOf(*label)))}};
    DraftLabels(task, *label, split, timed);
    return {entry_, task};
  }

 private:
  const std::string& NameOf(size_t column) const { return table_.columns[column].name; }
  std::string Column(size_t column) const {
    return NameOf(column).empty() ? std::to_string(column + 1) : YamlScalar(NameOf(column));
  }
  void Line(std::string_view key, std::string_view value) {
    entry_.lines.push_back(fmt::format("{}: {}", key, value));
  }

  // The first column with no part yet whose name passes `test`, which then has one.
  std::optional<size_t> Take(const std::function<bool(const std::string&)>& test) {
    const auto found = std::ranges::find_if(free_, [&](size_t i) { return test(NameOf(i)); });
    if (found == free_.end()) return std::nullopt;
    return free_.extract(found).value();
  }

  std::string KeyMap(std::span<const FoundReference> references) const {
    std::vector<std::string> members;
    for (const FoundReference& key : references)
      members.push_back(
          fmt::format("{}: {}", Column(key.column), YamlScalar(tables_[key.table].name)));
    return fmt::format("{{{}}}", fmt::join(members, ", "));
  }

  // A row is known no earlier than its first date, and any later date may tell of its future.
  bool DraftTime() {
    const auto rank = [&](size_t i) {
      return std::pair(RankAsTime(table_.columns[i]), -table_.columns[i].sum);
    };
    const auto best = std::ranges::max_element(free_, {}, rank);
    const bool timed = best != free_.end() && rank(*best).first > 0;
    if (timed) {
      time_ = &table_.columns[*best];
      Line("time", Column(*best));
      if (rank(*best).first == 1)
        entry_.doubts.push_back(Quote(time_->name) + " may be later than its row became known");
      free_.erase(best);
      if (const char* const unit = UnitOfEpochTimes(*time_)) Line("time_unit", unit);
    }
    DraftTimeFormat();
    return timed;
  }

  void DraftTimeFormat() {
    uint32_t misfits = 0;
    bool local = false;
    for (const ColumnProfile& column : table_.columns) {
      local |= column.local_dates;
      misfits |= column.misfit_formats;
    }
    if (!local) return;
    std::vector<std::string> fits;
    for (size_t i = 0; i < kLocalDateFormats.size(); ++i) {
      if ((misfits >> i & 1) == 0) fits.push_back(YamlScalar(kLocalDateFormats[i]));
    }
    if (fits.size() == 1) return Line("time_format", fits[0]);
    entry_.doubts.push_back(fmt::format("its dates need a `time_format`{}{}",
                                        fits.empty() ? "" : ": ", fmt::join(fits, " or ")));
  }

  void DraftLabels(DraftEntry& task, size_t label, std::optional<size_t> split, bool timed) const {
    task.lines.push_back("label: " + Column(label));
    task.lines.push_back(
        split ? "split: " + Column(*split)
              : fmt::format("split: [0.8, 0.1, 0.1]{}", timed ? "   # In order of time." : ""));
  }

  bool IsHeavyTailed(const ColumnProfile& column) const {
    const auto values = static_cast<double>(table_.rows - column.missing);
    return column.least >= 0 &&
           1 + (column.sum / values) > kHeavyTail * std::exp(column.sum_of_logs / values);
  }

  bool IsLaterThanRow(const ColumnProfile& column) const {
    if (time_ == nullptr || column.encoding != ColumnEncoding::kDate || column.local_dates ||
        time_->encoding != ColumnEncoding::kDate) {
      return false;
    }
    return column.most > time_->most ||
           column.sum / static_cast<double>(table_.rows - column.missing) >
               time_->sum / static_cast<double>(table_.rows);
  }

  void DraftFeatures() {
    std::vector<std::string> encodings;
    for (const size_t index : free_) {
      const ColumnProfile& column = table_.columns[index];
      ColumnEncoding encoding = column.encoding.value_or(ColumnEncoding::kNumber);
      if (IsLaterThanRow(column)) {
        excluded_.push_back(Column(index));
        entry_.doubts.push_back(fmt::format(
            "{} is excluded, since it is later than the row's time and may tell of the future",
            Quote(column.name)));
        continue;
      }
      if (encoding == ColumnEncoding::kCategory && column.unique() &&
          table_.rows >= kLeastRowsToJudgeNames) {
        excluded_.push_back(Column(index));  // A model learns nothing from a value that comes once.
        continue;
      }
      if (encoding == ColumnEncoding::kNumber && IsHeavyTailed(column))
        encoding = ColumnEncoding::kLog;
      if (encoding != ColumnEncoding::kNumber)
        encodings.push_back(fmt::format("{}: {}", Column(index), Name(encoding)));
    }
    if (!excluded_.empty()) Line("exclude", fmt::format("[{}]", fmt::join(excluded_, ", ")));
    if (!encodings.empty()) Line("encode", fmt::format("{{{}}}", fmt::join(encodings, ", ")));
  }

  std::span<const TableProfile> tables_;
  const TableProfile& table_;
  const TableKeys& keys_;
  DraftEntry entry_;
  std::set<size_t> free_;  // The columns that have no part yet.
  const ColumnProfile* time_ = nullptr;
  std::vector<std::string> excluded_;
};

}  // namespace

std::vector<DraftEntry> DraftEntries(std::span<const TableProfile> tables, size_t index,
                                     const TableKeys& keys) {
  return EntryDrafter(tables, index, keys).Draft();
}

}  // namespace sluice
