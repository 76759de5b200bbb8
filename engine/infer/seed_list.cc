#include "engine/infer/seed_list.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "storage/base/fail.h"
#include "storage/ids/id_finder.h"
#include "storage/ids/id_mapper.h"
#include "storage/import/id_cells.h"
#include "storage/import/list_headers.h"
#include "storage/import/origins.h"
#include "storage/import/shards.h"
#include "storage/input/column_names.h"
#include "storage/input/npy_array.h"
#include "storage/output/text_results.h"
#include "storage/schema/times.h"

namespace sluice {

bool SeemsToHoldTimes(const TableInfo& table, const CellBatch& first, size_t column,
                      const TimeStyle& style) {
  const Cell& cell = first.row(0)[column];
  if (!ParseTime(cell, style) && !ParseTime(cell, {})) return false;
  if (!IsNumericTime(cell, {})) return true;
  // A number could be anything, so its header decides.
  if (!style.numbers && style.format.empty()) return false;
  if (table.headers.empty()) return table.columns == 2;
  return std::ranges::any_of(WordsOf(table.headers[column]), [](const std::string& word) {
    return IsAmong(word, " time timestamp ts t date datetime day at as asof when ");
  });
}

namespace {

// Reads the shards of a list in turn. Their ids go to a mapper, and their times to a scratch file.
class SeedListReader {
 public:
  SeedListReader(const Resources& resources, const Graph& graph, const NodeSet& set,
                 const SeedListFile& list)
      : resources_(resources),
        graph_(graph),
        set_(set),
        list_(list),
        headers_(ListHeaders::OfType(graph, set)),
        finder_(resources.memory, set),
        ids_(resources, resources.memory.available() / 2),
        origin_file_(resources, kLeastStreamBuffer),
        origins_(origin_file_),
        times_(resources, kLeastStreamBuffer) {}

  void Read() {
    const std::vector<Source> sources = ListSources(resources_.fs, {&list_.file, 1});
    Shards shards(resources_, sources,
                  {.role = InputRole::kNodeList,
                   .options = list_.read,
                   .named_columns = NamedColumns({{set_.id_column, list_.time_column, "time"}}),
                   .doubt_is_row = true,
                   .time_cells = true},
                  check_, "nodes");
    while (Table* const table = shards.NextTable()) ReadShard(shards, *table);
    origins_.Flush();
  }

  SeedList Finish() {
    if (!timed_) Fail(ErrorKind::kInput, "{}: lists no nodes", list_.file.string());
    const bool timed = *timed_;
    const auto lines = origin_file_.FinishAndOpen();
    const auto time_file = times_.FinishAndOpen();
    const auto times = StreamOf(resources_.memory, *time_file, kLeastStreamBuffer);
    BlockFileWriter writer(resources_, kLeastStreamBuffer);
    const auto write = [&](std::span<const NodeId> nodes) {
      for (const NodeId node : nodes) {
        TimedNode seed{.node = node};
        if (timed) times->ReadValue(seed.time);
        writer.AppendValue(seed);
      }
    };
    const auto refuse = [&](uint64_t row, const std::function<std::string()>& id) {
      Fail(ErrorKind::kInput,
           "{}: {} is not among the \"{}\" of {}; correct or remove it. To score new rows, append "
           "them, and pass the child as --dataset",
           OriginOf(resources_.memory, *lines, row), Quote(id()), set_.name,
           graph_.folder().string());
    };
    ids_.Map([&](std::string_view id, bool) { return FindAsWritten(finder_, id); },
             {.nodes = write, .unknown = refuse});
    return {writer.FinishAndOpen(), timed};
  }

 private:
  void ReadShard(Shards& shards, Table& table) {
    const TableInfo& info = table.info();
    if (const NpyArray* array = table.array(); array != nullptr && array->header().kind == 'b')
      Fail(ErrorKind::kInput, "{}: is a mask; list the ids instead", info.name);
    FoundIds found = headers_.Find(info);
    const size_t id_column = found.column;
    CellBatch batch = shards.NextBatch();
    if (batch.rows() == 0) return;
    const std::optional<size_t> time_column = TimeColumnOf(info, batch, id_column);
    std::erase(found.rivals, time_column);
    RefuseRivals(info, batch, found);
    if (timed_.value_or(time_column.has_value()) != time_column.has_value()) {
      Fail(ErrorKind::kInput, "{}: has {} column of times, unlike the files before it", info.name,
           time_column ? "a" : "no");
    }
    timed_ = time_column.has_value();
    const IdCells cells(info, batch, {&id_column, 1}, /*any_text=*/true, check_);
    std::vector<Cell> listed;
    for (; batch.rows() > 0; batch = shards.NextBatch()) {
      listed.resize(batch.rows());
      for (size_t row = 0; row < listed.size(); ++row) {
        if (!cells.Read(batch.row(row)[id_column], batch.lines[row], listed[row])) {
          Fail(ErrorKind::kInput, "{}: has no node id; correct or remove it",
               info.Where(batch.lines[row]));
        }
        if (time_column) times_.AppendValue(TimeIn(info, batch, row, *time_column));
      }
      ids_.Add(listed, /*declares=*/false);
      origins_.Add(info, batch.lines);
    }
  }

  std::optional<size_t> TimeColumnOf(const TableInfo& table, const CellBatch& first,
                                     size_t id_column) const {
    if (!list_.wants_times) return std::nullopt;
    if (!list_.time_column.empty()) return ResolveColumn(table, list_.time_column, "--time-column");
    if (const std::optional<size_t> column = ColumnCalled(table, "time")) return column;
    for (size_t column = 0; column < table.columns; ++column) {
      if (column == id_column || !SeemsToHoldTimes(table, first, column, list_.style)) continue;
      Fail(ErrorKind::kInput,
           "{}: {} seems to hold times; pass --time-column {} to predict each row at its own, or "
           "--at for one time",
           table.name, table.ColumnName(column),
           table.headers.empty() ? std::to_string(column + 1) : Quote(table.headers[column]));
    }
    return std::nullopt;
  }

  Time TimeIn(const TableInfo& table, const CellBatch& batch, size_t row, size_t column) const {
    const Cell& cell = batch.row(row)[column];
    const TimeStyle& style = list_.style;
    std::optional<Time> time = ParseTime(cell, style);
    if (!time && !IsNumericTime(cell, {})) time = ParseTime(cell, {});
    if (time && (style.numbers || !IsNumericTime(cell, style))) return *time;
    Fail(ErrorKind::kInput, "{}: {} {}", table.Where(batch.lines[row]), table.ColumnName(column),
         time ? fmt::format("is {}, a number, and the task's times are dates; write it as "
                            "2026-10-01 or 2026-10-01T09:30:00Z",
                            Quote(cell))
              : WhyNoTime(cell, style));
  }

  const Resources& resources_;
  const Graph& graph_;
  const NodeSet& set_;
  const SeedListFile& list_;
  ListHeaders headers_;
  DataCheck check_{{.ragged_rows = Remedy::kKeep}};
  IdFinder finder_;
  IdMapper ids_;
  BlockFileWriter origin_file_;
  OriginWriter origins_;
  BlockFileWriter times_;
  std::optional<bool> timed_;  // Whether the list has times. Unset until it has had a row.
};

}  // namespace

NodeId FindAsWritten(IdFinder& finder, std::string_view id) {
  const NodeId node = finder.Find(id);
  const std::string_view bare = WithoutFormulaGuard(id);
  return node == kNoNode && bare != id ? finder.Find(bare) : node;
}

uint64_t LeastSeedListMemory(const NodeSet& set) { return MiB(8) + IdFinder::Footprint(set); }

SeedList ReadSeedList(const Resources& resources, const Graph& graph, const NodeSet& set,
                      const SeedListFile& list) {
  resources.memory.Require(LeastSeedListMemory(set), "reading a list of nodes");
  SeedListReader reader(resources, graph, set, list);
  reader.Read();
  return reader.Finish();
}

}  // namespace sluice
