#include "storage/schema/draft_entry.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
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

constexpr std::array kEpochUnits = {"seconds", "ms", "us", "ns"};

// The entry of kEpochUnits in which all of a column's numbers fall between 1973 and 2100.
std::optional<size_t> UnitOfEpochTimes(const ColumnProfile& column) {
  if (column.encoding != ColumnEncoding::kNumber ||
      !HasWord(column.name, " time timestamp ts at on date epoch unixtime since ")) {
    return std::nullopt;
  }
  for (size_t unit = 0; unit < kEpochUnits.size(); ++unit) {
    const double scale = std::pow(1000, unit);
    if (column.least >= 1e8 * scale && column.most <= 4.1e9 * scale) return unit;
  }
  return std::nullopt;
}

// Whether a column's numbers look like 20261001.
bool HoldsDaysAsDigits(const ColumnProfile& column) {
  return column.whole && column.least >= 1900'01'01 && column.most <= 2100'12'31 &&
         HasWord(column.name, " date day dt time at on ");
}

// The mean of a column's times in seconds, if it holds times.
std::optional<double> MeanTimeOf(const ColumnProfile& column, uint64_t rows) {
  const auto values = static_cast<double>(rows - column.missing);
  if (const auto unit = UnitOfEpochTimes(column))
    return column.sum / values / std::pow(1000, *unit);
  if (HoldsDaysAsDigits(column)) return ((column.sum / values / 10'000) - 1970) * 365.25 * 86'400;
  if (column.encoding != ColumnEncoding::kDate) return std::nullopt;
  const size_t format = std::countr_one(column.misfit_formats) % kLocalDateFormats.size();
  return (column.sum + column.local_sums[format]) / values / kOneSecond;
}

// How well a column's name suits the time at which its row became known. 0 if it does not.
int RankAsTime(const ColumnProfile& column) {
  if (HasWord(column.name, " dob birth birthday birthdate born expires expiry due founded "))
    return 0;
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
    if (keys.row_number && free_.erase(*keys.row_number) > 0)
      excluded_.push_back(Column(*keys.row_number));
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
    std::optional<size_t> label = Take(NamesLabel);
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
    for (const FoundReference& key : references) {
      const std::string& type =
          key.implied_type.empty() ? tables_[key.table].name : key.implied_type;
      members.push_back(fmt::format("{}: {}", Column(key.column), YamlScalar(type)));
    }
    return fmt::format("{{{}}}", fmt::join(members, ", "));
  }

  // A row is known no earlier than its first date, and any later date may tell of its future.
  bool DraftTime() {
    const auto rank = [&](size_t i) {
      const ColumnProfile& column = table_.columns[i];
      const std::optional<double> mean = MeanTimeOf(column, table_.rows);
      const bool full = column.missing <= 1 + (table_.rows / 20);
      return std::pair(mean && full ? RankAsTime(column) : 0, -mean.value_or(0));
    };
    const auto best = std::ranges::max_element(free_, {}, rank);
    if (best != free_.end() && rank(*best).first > 0) {
      const ColumnProfile& time = table_.columns[*best];
      mean_time_ = MeanTimeOf(time, table_.rows);
      Line("time", Column(*best));
      if (rank(*best).first == 1)
        entry_.doubts.push_back(Quote(time.name) + " may be later than its row became known");
      if (time.missing > 0) {
        entry_.doubts.push_back(fmt::format("{} is empty in {} rows, and import needs it in all",
                                            Quote(time.name), time.missing));
      }
      free_.erase(best);
      if (const auto unit = UnitOfEpochTimes(time)) Line("time_unit", kEpochUnits[*unit]);
      if (HoldsDaysAsDigits(time)) Line("time_format", YamlScalar("%Y%m%d"));
    }
    DraftTimeFormat();
    return mean_time_.has_value();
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

  // With no time of the row's own, a date that is often empty was filled in when something
  // happened.
  bool MayBeLaterThanRow(const ColumnProfile& column) const {
    const std::optional<double> mean = MeanTimeOf(column, table_.rows);
    if (!mean) return false;
    return (mean_time_ && *mean > *mean_time_) || (column.missing > 0 && RankAsTime(column) > 0);
  }

  void DraftFeatures() {
    std::vector<std::string> encodings;
    for (const size_t index : free_) {
      const ColumnProfile& column = table_.columns[index];
      ColumnEncoding encoding = column.encoding.value_or(ColumnEncoding::kNumber);
      if (MayBeLaterThanRow(column)) {
        excluded_.push_back(Column(index));
        entry_.doubts.push_back(fmt::format(
            "{} is excluded, since it may have been filled in after its row became known",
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
  std::set<size_t> free_;            // The columns that have no part yet.
  std::optional<double> mean_time_;  // The mean of the column `time`, if there is one.
  std::vector<std::string> excluded_;
};

}  // namespace

std::vector<DraftEntry> DraftEntries(std::span<const TableProfile> tables, size_t index,
                                     const TableKeys& keys) {
  return EntryDrafter(tables, index, keys).Draft();
}

}  // namespace sluice
