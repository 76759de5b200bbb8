// The third stage: each task's examples are put in their splits.
#include <algorithm>

#include "storage/relational/example_rows.h"
#include "storage/relational/key_times.h"
#include "storage/relational/periods.h"
#include "storage/schema/times.h"
#include "storage/segments/task_writer.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

// A new example's tag is below this, so it replaces the parent's.
constexpr uint64_t kStoredTag = uint64_t{1} << 61;

// What follows a link in the sort that brings its repeats together. The least rank wins.
struct LinkOrigin {
  uint32_t rank = 0;
  uint32_t split = 0;
  uint64_t table = 0;
  uint64_t row = 0;
};
// The rank of a link that trains only because no file holds it out.
constexpr uint32_t kYields = 3;

class ExamplePlacer {
 public:
  ExamplePlacer(const TablesJob& job, uint32_t task)
      : job_(job),
        index_(task),
        task_(job.sets().tasks[task]),
        schema_(*job.plan.task_schemas[task]),
        rows_(job, task),
        stored_(task_.info.train + task_.info.valid + task_.info.test) {}

  void Place() {
    if (SplitsByTime(schema_, task_.info)) periods_ = ChoosePeriods();
    const bool links = task_.info.links;
    const bool distinct =
        links && (!task_.info.timed || schema_.split.kind == SplitSchema::Kind::kFiles);
    if (distinct ? rows_.rows() > 0 : PeriodsHaveMoved()) {
      taken_back_ = std::exchange(task_.splits, {});
    }
    if (distinct) {
      PlaceDistinctLinks();
    } else {
      PlaceEach();
    }
    CheckCounts();
    if (!links) CheckTimes();
  }

 private:
  uint64_t most() const { return rows_.rows() + stored_; }
  uint64_t Memory() const { return job_.SortMemory() - ExampleRows::Footprint(); }

  std::optional<Periods> ChoosePeriods() const {
    if (const auto given = GivenPeriods(schema_, task_)) return given;
    if (!schema_.split.given && stored_ > 0) return StoredPeriods(task_);
    BlockFileWriter writer(job_.resources, kLeastStreamBuffer);
    SortTimes(writer);
    const auto file = writer.FinishAndOpen();
    if (file->bytes() == 0) return std::nullopt;
    RandomReader times(job_.memory(), *file, kBlockBytes);
    const auto periods = PeriodsOfShares(schema_.split.shares, times, file->bytes() / sizeof(Time));
    if (!periods) {
      job_.resources.monitor.Notice(fmt::format(
          "{}: its examples have too few distinct times to be split by time, so a hash of each id "
          "splits them",
          schema_.name));
    }
    return periods;
  }

  void SortTimes(BlockFileWriter& out) const {
    ExternalSorter<uint64_t> sorter(job_.resources, Memory(), most());
    rows_.ForEach([&](const ExampleRow& row) { sorter.Add(OrderedInteger(row.at.time)); });
    ForEachStoredExample(job_.memory(), task_.splits, [&](const TimedNode& at, Split, auto) {
      sorter.Add(OrderedInteger(at.time));
    });
    sorter.Finish([&](std::span<const uint64_t> keys) {
      for (const uint64_t key : keys) out.AppendValue(IntegerOfOrdered(key));
    });
  }

  // Whether the schema puts some of the parent's examples in other splits.
  bool PeriodsHaveMoved() const {
    if (!periods_ || !schema_.split.given) return false;
    for (uint8_t split = 0; split < kNoSplit; ++split) {
      const TimeSpan span = task_.spans.at(split);
      if (task_.splits.at(split).rows > 0 &&
          (periods_->SplitOf(span.first) != split || periods_->SplitOf(span.last) != split)) {
        return true;
      }
    }
    return false;
  }

  void PlaceEach() {
    const bool last_wins = job_.check.remedy(Problem::kDuplicateNode) == Remedy::kLast;
    const auto tag_of = [&](uint64_t row) { return last_wins ? rows_.rows() - 1 - row : row; };
    TaskWriter writer(job_.draft, index_, Memory(), most());
    const auto add = [&](const TimedNode& at, uint8_t split, std::span<const std::byte> label,
                         uint64_t tag) {
      if (periods_) split = periods_->SplitOf(at.time);
      if (split != kNoSplit) writer.Add(at, static_cast<Split>(split), label, tag);
    };
    size_t table = 0;
    rows_.ForEach([&](const ExampleRow& row) {
      table = row.table;
      add(row.at, row.split, task_.info.links ? std::as_bytes(std::span(&row.dst, 1)) : row.label,
          tag_of(row.row));
    });
    ForEachStoredExample(job_.memory(), taken_back_, [&](const TimedNode& at, Split, auto label) {
      add(at, kNoSplit, label, kStoredTag);
    });
    const auto repeated = [&](uint64_t tag, uint64_t kept, bool differs) {
      if (!differs || tag == kStoredTag) return;
      job_.check.Note(Problem::kDuplicateNode, [&] {
        const SpooledTable& rows = job_.spooled(table);
        return fmt::format(
            "{}: node {} has another label or split{} at {}", job_.spool.Where(rows, tag_of(tag)),
            job_.spool.QuoteKey(rows.keys[0], tag_of(tag)),
            task_.info.timed ? " for this time" : "", job_.spool.Where(rows, tag_of(kept)));
      });
    };
    writer.Finish({.keep_splits = !schema_.split.given, .repeated = repeated});
  }

  void AddLinks(RecordSorter& sorter) const {
    const bool prefer_train = job_.check.remedy(Problem::kOverlappingSplit) == Remedy::kFirst;
    const auto add = [&](TimedNode at, NodeId dst, LinkOrigin origin, bool listed) {
      if (job_.plan.schema.FindEdges(task_.info.type)->undirected && dst < at.node) {
        std::swap(at.node, dst);
      }
      origin.rank = prefer_train ? origin.split : 2 - origin.split;
      if (origin.split == 0 && !listed) origin.rank = kYields;
      StoreValue(sorter.Add({OrderedInteger(at.time), at.node, dst}).data(), origin);
    };
    rows_.ForEach([&](const ExampleRow& row) {
      if (row.split == kNoSplit) return;
      add(row.at, row.dst, {.split = row.split, .table = row.table, .row = row.row},
          job_.plan.tables[row.table].kind == PlannedTable::Kind::kExamples);
    });
    ForEachStoredExample(job_.memory(), taken_back_,
                         [&](const TimedNode& at, Split split, auto dst) {
                           add(at, LoadValue<NodeId>(dst.data()),
                               {.split = static_cast<uint32_t>(split), .row = kStoredTag}, false);
                         });
  }

  void NoteOverlap(LinkOrigin one, LinkOrigin other) const {
    if (one.row == kStoredTag) std::swap(one, other);
    job_.check.Note(Problem::kOverlappingSplit, [&] {
      return fmt::format(
          "{}: this link is in both {} and {}", job_.spool.Where(job_.spooled(one.table), one.row),
          Name(static_cast<Split>(one.split)), Name(static_cast<Split>(other.split)));
    });
  }

  // A link is in one split. Without times it is there once, and with times once for each event.
  void PlaceDistinctLinks() {
    const uint64_t memory = Memory() / 2;
    RecordSorter sorter(job_.resources, memory, sizeof(LinkOrigin), most());
    AddLinks(sorter);
    TaskWriter writer(job_.draft, index_, memory, most());
    std::optional<RecordKey> link;
    LinkOrigin winner;
    sorter.Finish([&](const RecordKey& key, std::span<const std::byte> payload) {
      const auto origin = LoadValue<LinkOrigin>(payload.data());
      if (std::exchange(link, key) != key) {
        winner = origin;
      } else if (origin.rank != winner.rank || !task_.info.timed) {
        if (origin.split != winner.split && origin.rank != kYields) NoteOverlap(origin, winner);
        return;
      }
      writer.Add({key[1], IntegerOfOrdered(key[0])}, static_cast<Split>(origin.split),
                 std::as_bytes(std::span(&key[2], 1)));
    });
    writer.Finish();
  }

  void CheckCounts() const {
    const TaskInfo& info = task_.info;
    if (info.train + info.valid + info.test == 0 && !job_.check.failed()) {
      job_.faults.push_back(
          fmt::format("{}: {} has no row with both a label and a split", schema_.where, info.name));
    } else if (info.train == 0) {
      job_.resources.monitor.Notice(fmt::format("{}: has no training examples", info.name));
    }
  }

  void CheckTimes() const {
    if (!task_.info.timed) {
      if (std::ranges::none_of(job_.sets().edges, &EdgeSet::timed)) return;
      return job_.resources.monitor.Notice(
          fmt::format("{}: has no `time`, so its examples see every row, even those that came "
                      "after their labels",
                      schema_.name));
    }
    if (job_.sets().nodes[task_.set].time_column.empty()) return;
    std::optional<KeyTimes> times;
    uint64_t next_row = 0;
    uint64_t early = 0;
    std::string first;
    rows_.ForEach([&](const ExampleRow& row) {
      const SpooledTable& table = job_.spooled(row.table);
      if (!times) times.emplace(job_, table.keys[0], table.rows, task_.set);
      while (next_row++ < row.row) times->Next(kNoNode);
      if (times->Next(row.at.node) > row.at.time && early++ == 0) {
        first = job_.spool.Where(table, row.row);
      }
    });
    if (early == 0) return;
    job_.resources.monitor.Notice(
        fmt::format("{}: this example is earlier than its node's own time ({} such rows of {})",
                    first, early, schema_.name));
  }

  const TablesJob& job_;
  uint32_t index_;
  TaskTable& task_;
  const TaskSchema& schema_;
  ExampleRows rows_;
  uint64_t stored_;  // The parent's examples.
  std::optional<Periods> periods_;
  std::array<Column, 3> taken_back_;  // The parent's splits, if their examples are placed again.
};

}  // namespace

void WriteExamples(const TablesJob& job, uint32_t task) {
  if (job.plan.task_schemas[task] != nullptr) return ExamplePlacer(job, task).Place();
  job.resources.monitor.Notice(fmt::format("{}: gains no examples, since `tasks` does not list it",
                                           job.sets().tasks[task].info.name));
}

}  // namespace sluice
