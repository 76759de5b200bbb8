#include "storage/import/list_reader.h"

#include <deque>

#include "storage/base/fail.h"
#include "storage/ids/id_mapper.h"
#include "storage/ids/ordinals.h"
#include "storage/import/end_finder.h"
#include "storage/import/id_cells.h"
#include "storage/import/list_headers.h"
#include "storage/import/origins.h"
#include "storage/import/shards.h"
#include "storage/input/npy_array.h"
#include "storage/output/text_results.h"

namespace sluice {
namespace {

// Turns a listed id into the data set's own spelling of it.
class IdSpelling {
 public:
  // With `ends`, the ids are known to be the src and the dst of links, in that order.
  IdSpelling(const Resources& resources, const Graph& dataset, bool ends)
      : resources_(resources),
        dataset_(dataset),
        sided_(ends && Sides::AreInIds(resources, dataset)) {}

  // The result is valid until Clear.
  Cell Respell(Cell id, Side end) {
    Digits spare;
    if (dataset_.link_view() != nullptr)
      return Cell::Text(made_.emplace_back(EndFinder::Tagged(end, TextOf(id, spare))));
    if (id.kind == Cell::Kind::kText && WithoutFormulaGuard(id.text()) != id.text() &&
        !HasGuardedIds()) {
      id = Cell::Text(WithoutFormulaGuard(id.text()));
    }
    if (!sided_) return id;
    // Links may be listed as the edges were, before import named their sides.
    const std::string_view text = TextOf(id, spare);
    if (text.starts_with("src:") || text.starts_with("dst:")) return id;
    return Cell::Text(
        made_.emplace_back((end == Side::kSrc ? "src:" : "dst:") + std::string(text)));
  }

  void Clear() { made_.clear(); }

 private:
  // Our CSV puts an apostrophe before a formula. If the data set was imported from such a file,
  // the apostrophes are part of its ids.
  bool HasGuardedIds() {
    if (guarded_) return *guarded_;
    IdCursor ids(resources_.memory, dataset_.ids());
    bool found = false;
    for (uint64_t ordinal = 0; !found && ordinal < dataset_.info().nodes; ++ordinal) {
      const std::string_view id = ids.IdOf(ordinal);
      found = WithoutFormulaGuard(id) != id;
    }
    return guarded_.emplace(found);
  }

  const Resources& resources_;
  const Graph& dataset_;
  bool sided_;
  std::optional<bool> guarded_;
  std::deque<std::string> made_;
};

// A mask lists nodes by their rows, so it suits only ids that count those.
class MaskRows {
 public:
  MaskRows(const Graph& dataset, const TableInfo& table, const NpyArray& array)
      : first_id_(dataset.ids().first) {
    const DatasetInfo& info = dataset.info();
    if (info.id_kind == IdKind::kRow && array.rows() == info.nodes && table.columns == 1) return;
    Fail(ErrorKind::kInput,
         "{}: is a mask, which needs one value for each node of a graph whose ids count its rows; "
         "list the ids instead",
         table.name);
  }

  // Adds the ids of the rows that are set to `ids`, and their rows to `lines`.
  void Read(const CellBatch& batch, std::vector<Cell>& ids, std::vector<uint64_t>& lines) const {
    for (size_t row = 0; row < batch.rows(); ++row) {
      if (batch.row(row)[0].bits == 0) continue;
      ids.push_back(Cell::Unsigned(first_id_ + lines.emplace_back(batch.lines[row])));
    }
  }

 private:
  uint64_t first_id_;
};

std::unique_ptr<BlockFile> ReadRanks(const Resources& resources, const Graph& dataset,
                                     const Path& file, const ListRequest& request) {
  const OtherColumns& others = request.others;
  IdMapper ids(resources, resources.memory.available() / 2);
  BlockFileWriter origin_file(resources, kLeastStreamBuffer);
  OriginWriter origins(origin_file);
  // A header that is taken for an id is then reported as unknown, so doubt need not stop the job.
  const std::vector<Source> sources = ListSources(resources.fs, {&file, 1});
  DataCheck check({.ragged_rows = Remedy::kKeep});
  Shards shards(resources, sources,
                {.role = request.role,
                 .options = request.options,
                 .named_columns = request.named_columns,
                 .doubt_is_row = true,
                 .time_cells = request.time_cells,
                 .records = request.records},
                check, "nodes");
  size_t ids_in_row = 1;
  while (Table* table = shards.NextTable()) {
    const TableInfo& info = table->info();
    if (const NpyArray* array = table->array();
        !others && array != nullptr && array->header().kind == 'b') {
      const MaskRows mask(dataset, info, *array);
      for (CellBatch batch = shards.NextBatch(); batch.rows() > 0; batch = shards.NextBatch()) {
        std::vector<Cell> set;
        std::vector<uint64_t> rows;
        mask.Read(batch, set, rows);
        if (set.empty()) continue;
        ids.Add(set, /*declares=*/false);
        origins.Add(info, rows);
      }
      continue;
    }
    const auto [columns, ends, first_end, rivals] = request.id_columns(info);
    ids_in_row = columns.size();
    IdSpelling spelling(resources, dataset, ends);
    if (!others && rivals.empty()) table->Select(columns);
    CellBatch batch = shards.NextBatch();
    RefuseRivals(info, batch, {columns[0], rivals});
    const IdCells cells(info, batch, columns, /*any_text=*/true, check);
    std::vector<Cell> listed;
    for (; batch.rows() > 0; batch = shards.NextBatch()) {
      listed.resize(batch.rows() * columns.size());
      for (size_t i = 0; i < listed.size(); ++i) {
        const size_t row = i / columns.size();
        if (!cells.Read(batch.row(row)[columns[i % columns.size()]], batch.lines[row], listed[i])) {
          Fail(ErrorKind::kInput, "{}: has no node id; correct or remove it",
               info.Where(batch.lines[row]));
        }
        listed[i] = spelling.Respell(listed[i], i % columns.size() == 0 ? first_end : Side::kDst);
      }
      ids.Add(listed, /*declares=*/false);
      spelling.Clear();
      if (others) others(info, batch, columns[0]);
      origins.Add(info, batch.lines);
    }
  }
  origins.Flush();
  const auto lines = origin_file.FinishAndOpen();

  BlockFileWriter writer(resources, kLeastStreamBuffer);
  std::optional<EndFinder> by_end;
  if (dataset.link_view() != nullptr) by_end.emplace(resources.memory, *dataset.link_view());
  const NodeSink sink{.nodes = [&](std::span<const NodeId> nodes) { writer.AppendValues(nodes); },
                      .unknown =
                          [&](uint64_t row, const std::function<std::string()>& id) {
                            Fail(ErrorKind::kInput, "{}: {} {}{}; correct or remove it",
                                 OriginOf(resources.memory, *lines, row / ids_in_row),
                                 by_end ? by_end->NotAmong(id()) + " of"
                                        : fmt::format("node {} is not in", Quote(id())),
                                 dataset.folder().string(),
                                 Sides::AreInIds(resources, dataset)
                                     ? ", whose ids are written src:ID and dst:ID"
                                     : "");
                          }};
  const IdMap& map = dataset.ids();
  if (by_end) {
    ids.Map([&](std::string_view id, bool) { return by_end->Find(id); }, sink);
  } else if (map.kind == IdKind::kRow) {
    ids.MapToRows(map.first, map.count, sink);
  } else {
    IdCursor known(resources.memory, dataset.ids());
    ids.Map([&](std::string_view id, bool) { return known.Find(id); }, sink);
  }
  return writer.FinishAndOpen();
}

}  // namespace

std::unique_ptr<BlockFile> ReadNodes(const Resources& resources, const Graph& dataset,
                                     const Path& file, const ListRequest& request) {
  resources.memory.Require(LeastNodeListMemory(dataset, resources.io), "reading a list of nodes");
  auto ordinals = ReadRanks(resources, dataset, file, request);
  return !HasRanks(dataset) ? std::move(ordinals) : NodesOfOrdinals(resources, dataset, *ordinals);
}

}  // namespace sluice
