#include "storage/relational/number_nodes.h"

#include <algorithm>
#include <optional>

#include "storage/ids/id_finder.h"
#include "storage/ids/id_mapper.h"

namespace sluice {
namespace {

// With this many unknown keys, if they are most of a column, the files write their ids differently.
constexpr uint64_t kManyUnknownKeys = 10;

struct NamingColumn {
  const PlannedKey& plan;
  const SpooledTable& table;
  SpooledKeys& keys;
};

// Takes the nodes of the keys that are present, and lists the node of every row, column by column.
class NodeLister {
 public:
  NodeLister(const TablesJob& job, std::span<const NamingColumn> columns, std::string absent)
      : job_(job),
        columns_(columns),
        absent_(std::move(absent)),
        buffer_bytes_(BufferBytesForEach(job.memory(), 4)) {
    Open();
  }

  void Take(std::span<const NodeId> nodes) {
    for (const NodeId node : nodes) {
      while (taken_ == columns_[column_].keys.stats.present) CloseAndOpenNext();
      if (cursor_) PassRowsWithoutKeys(*cursor_);
      if (node == kNoNode) NoteUnknown();
      list_->Add(node);
      ++taken_;
      ++row_;
    }
  }

  void Finish() {
    while (column_ < columns_.size()) CloseAndOpenNext();
  }

 private:
  void Open() {
    const NamingColumn& column = columns_[column_];
    row_ = taken_ = unknown_ = 0;
    list_.reset();
    file_.reset();
    file_ = std::make_unique<SpoolFileWriter>(job_.spool, buffer_bytes_);
    list_ = std::make_unique<NodeListWriter>(*file_);
    block_ = {};
    cursor_.reset();
    if (column.keys.stats.present < column.table.rows) {
      cursor_.emplace(job_.memory(), *job_.spool.file(column.keys.ids), kLeastStreamBuffer);
    }
  }

  void PassRowsWithoutKeys(KeyCursor& cursor) {
    for (;; ++row_) {
      if (block_.empty()) block_ = cursor.Next();
      const bool present = !block_.front().null();
      block_ = block_.subspan(1);
      if (present) return;
      list_->Add(kNoNode);
    }
  }

  void NoteUnknown() {
    const NamingColumn& column = columns_[column_];
    const auto describe = [&] {
      return fmt::format("{}: node {} of column {} is not {}", job_.spool.Where(column.table, row_),
                         job_.spool.QuoteKey(column.keys, row_), Quote(column.plan.column.name),
                         absent_);
    };
    if (unknown_++ == 0) first_unknown_ = describe();
    job_.check.Note(Problem::kUnknownNode, describe);
  }

  void CloseAndOpenNext() {
    const NamingColumn& column = columns_[column_];
    for (; row_ < column.table.rows; ++row_) list_->Add(kNoNode);
    list_->Flush();
    column.keys.mapping = SpooledKeys::Mapping::kListed;
    column.keys.nodes = file_->Close();
    if (job_.check.remedy(Problem::kUnknownNode) == Remedy::kFail && unknown_ >= kManyUnknownKeys &&
        2 * unknown_ > taken_) {
      job_.faults.push_back(fmt::format(
          "{} ({} such rows, which is most of the column), so the files seem to write ids "
          "differently; check the column and the type that it refers to",
          first_unknown_, unknown_));
    }
    if (++column_ < columns_.size()) Open();
  }

  const TablesJob& job_;
  std::span<const NamingColumn> columns_;
  std::string absent_;  // The end of a message about an unknown key.
  uint64_t buffer_bytes_;
  size_t column_ = 0;
  uint64_t row_ = 0;
  uint64_t taken_ = 0;  // The column's keys that have their nodes.
  uint64_t unknown_ = 0;
  std::string first_unknown_;
  std::unique_ptr<SpoolFileWriter> file_;
  std::unique_ptr<NodeListWriter> list_;
  std::optional<KeyCursor> cursor_;  // Only for a column in which some rows have no key.
  std::span<const Cell> block_;
};

class NodeNumberer {
 public:
  NodeNumberer(const TablesJob& job, NodeSetId set, IdWriter& ids)
      : job_(job), set_(job.plan.sets.nodes[set]), own_(job.plan.TableOf(set)), ids_(ids) {
    if (own_) Collect(*own_, 0);
    for (size_t table = 0; table < job.plan.tables.size(); ++table) {
      const std::vector<PlannedKey>& keys = job.plan.tables[table].keys;
      for (size_t i = 0; i < keys.size(); ++i) {
        if (keys[i].set == set && keys[i].role != PlannedKey::Role::kOwnId) Collect(table, i);
      }
    }
  }

  uint64_t Number() {
    if (columns_.empty()) return 0;
    if (own_ && columns_[0].plan.column.empty()) {
      CountOwnRows();
      return own_rows();
    }
    if (const std::optional<uint64_t> first = FirstOfRun()) {
      Shift(*first);
    } else if (const uint64_t declared = Map(); own_ && declared < columns_[0].keys.stats.present) {
      DropRepeatedRows();
    }
    return ids_.size();
  }

 private:
  void Collect(size_t table, size_t key) {
    SpooledTable& spooled = job_.spooled(table);
    columns_.push_back({job_.plan.tables[table].keys[key], spooled, spooled.keys[key]});
  }

  uint64_t own_rows() const { return own_ ? columns_[0].table.rows : 0; }

  void CountOwnRows() {
    columns_[0].keys.mapping = SpooledKeys::Mapping::kCounted;
    columns_[0].keys.shift = set_.count;
  }

  // The first id, if the set's rows count up from it by ones and every key is among them.
  std::optional<uint64_t> FirstOfRun() const {
    if (!set_.has_table || (set_.count > 0 && IdKindOf(set_) != IdKind::kRow)) return std::nullopt;
    const KeyStats& own = columns_[0].keys.stats;
    const uint64_t first = set_.count > 0 ? set_.segments.front().ids.first : own.smallest;
    const uint64_t count = set_.count + own_rows();
    if (own_rows() > 0 && !(own.ascending && own.present == own_rows() &&
                            own.smallest == first + set_.count && own.largest <= INT64_MAX)) {
      return std::nullopt;
    }
    const auto within = [&](const NamingColumn& column) {
      const KeyStats& stats = column.keys.stats;
      return stats.integers &&
             (stats.present == 0 || (stats.smallest >= first && stats.largest - first < count));
    };
    return std::ranges::all_of(columns_, within) ? std::optional(first) : std::nullopt;
  }

  void Shift(uint64_t first) {
    for (const NamingColumn& column : columns_) {
      column.keys.mapping = SpooledKeys::Mapping::kShifted;
      column.keys.shift = -first;
    }
    if (own_) CountOwnRows();
    for (uint64_t row = 0; row < own_rows(); ++row) ids_.Add(first + set_.count + row);
  }

  std::string WhereAbsent() const {
    if (job_.plan.parent != nullptr || !own_) {
      return fmt::format("among the {} of the parent or of the new rows", set_.name);
    }
    const std::vector<Path>& paths = job_.plan.tables[*own_].file.paths;
    return paths.size() == 1 ? "in " + paths[0].string() : "among the " + set_.name;
  }

  void AddKeys(IdMapper& mapper) const {
    const auto present = job_.memory().AllocateArray<Cell>(kKeysPerBlock, "a batch of keys");
    for (const NamingColumn& column : columns_) {
      KeyCursor cursor(job_.memory(), *job_.spool.file(column.keys.ids),
                       BufferBytesForEach(job_.memory(), 4));
      for (auto block = cursor.Next(); !block.empty(); block = cursor.Next()) {
        job_.resources.monitor.CheckStop();
        Cell* const end = std::ranges::remove_copy_if(block, present.data(), &Cell::null).out;
        mapper.Add({present.data(), end}, column.plan.role == PlannedKey::Role::kOwnId);
      }
    }
  }

  // Returns how many distinct ids the set's own table has.
  uint64_t Map() {
    const bool only_declared =
        set_.has_table && job_.check.remedy(Problem::kUnknownNode) != Remedy::kKeep;
    std::optional<IdFinder> stored;
    if (set_.count > 0) stored.emplace(job_.memory(), set_);
    IdMapper mapper(job_.resources,
                    std::max(job_.memory().available() / 2, kLeastDictionaryMemory));
    AddKeys(mapper);
    NodeLister lister(job_, columns_, WhereAbsent());
    const NodeSink sink{.nodes = [&](std::span<const NodeId> nodes) { lister.Take(nodes); },
                        .unknown = [](uint64_t, const std::function<std::string()>&) {}};
    uint64_t declared = 0;
    uint64_t kept = 0;
    if (stored) {
      const auto assign = [&](std::string_view id, bool in_table) {
        declared += in_table ? 1 : 0;
        if (const NodeId node = stored->Find(id); node != kNoNode) return node;
        if (!in_table && only_declared) return kNoNode;
        kept += in_table ? 0 : 1;
        return set_.count + ids_.Add(id);
      };
      mapper.Map(assign, sink);
    } else {
      const uint64_t undeclared = mapper.MapToOrdinals(ids_, only_declared, sink);
      kept = only_declared ? 0 : undeclared;
      declared = ids_.size() - kept;
    }
    lister.Finish();
    if (set_.has_table && kept > 0) NoteKept(kept);
    return declared;
  }

  void NoteKept(uint64_t nodes) const {
    job_.check.Note(Problem::kUnknownNode, [&] {
      return fmt::format("{} of the ids that name {} are not {}", nodes, set_.name, WhereAbsent());
    });
    job_.check.tally(Problem::kUnknownNode).count += nodes - 1;
  }

  // Gives `losers` each row of the own table that another row with its id beats.
  void FindRepeatedRows(ExternalSorter<uint64_t>& losers, uint64_t memory) const {
    const NamingColumn& own = columns_[0];
    ExternalSorter<WideKey> by_node(job_.resources, memory, own.table.rows);
    NodeCursor nodes(job_.spool, own.keys, kLeastStreamBuffer);
    job_.ForEachRow(own.table.rows, "finding repeated ids", [&](uint64_t row) {
      if (const NodeId node = nodes.Next(); node != kNoNode) by_node.Add(PairKey(node, row));
    });
    const bool last_wins = job_.check.remedy(Problem::kDuplicateNode) == Remedy::kLast;
    NodeId node = kNoNode;
    uint64_t kept = 0;
    by_node.Finish([&](std::span<const WideKey> keys) {
      for (const WideKey key : keys) {
        const uint64_t row = SecondOf(key);
        if (std::exchange(node, FirstOf(key)) != FirstOf(key)) {
          kept = row;
          continue;
        }
        job_.check.Note(Problem::kDuplicateNode, [&] {
          return fmt::format("{}: node {} has a row at {} too", job_.spool.Where(own.table, row),
                             job_.spool.QuoteKey(own.keys, row), job_.spool.Where(own.table, kept));
        });
        losers.Add(last_wins ? std::exchange(kept, row) : row);
      }
    });
  }

  void DropRepeatedRows() const {
    const NamingColumn& own = columns_[0];
    const uint64_t memory =
        (job_.SortMemory() - (2 * NodeCursor::Footprint(kLeastStreamBuffer))) / 2;
    ExternalSorter<uint64_t> losers(job_.resources, memory, own.table.rows);
    FindRepeatedRows(losers, memory);
    NodeCursor nodes(job_.spool, own.keys, kLeastStreamBuffer);
    SpoolFileWriter file(job_.spool, kLeastStreamBuffer);
    NodeListWriter list(file);
    uint64_t row = 0;
    losers.Finish([&](std::span<const uint64_t> rows) {
      for (const uint64_t loser : rows) {
        for (; row <= loser; ++row) {
          const NodeId node = nodes.Next();
          list.Add(row == loser ? kNoNode : node);
        }
      }
    });
    for (; row < own.table.rows; ++row) list.Add(nodes.Next());
    list.Flush();
    own.keys.nodes = file.Close();
  }

  const TablesJob& job_;
  const NodeSet& set_;         // The set as the parent has it.
  std::optional<size_t> own_;  // The set's own table. Its ids are then the first of the columns.
  IdWriter& ids_;
  std::vector<NamingColumn> columns_;
};

}  // namespace

uint64_t NumberNodes(const TablesJob& job, NodeSetId set, IdWriter& ids) {
  return NodeNumberer(job, set, ids).Number();
}

}  // namespace sluice
