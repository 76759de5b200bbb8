#include "storage/import/node_list.h"

#include <algorithm>
#include <array>
#include <deque>
#include <numeric>

#include "storage/base/fail.h"
#include "storage/format/schema.h"
#include "storage/ids/id_mapper.h"
#include "storage/ids/ranks.h"
#include "storage/ids/sides.h"
#include "storage/import/id_cells.h"
#include "storage/import/origins.h"
#include "storage/import/shards.h"
#include "storage/import/vocabulary.h"
#include "storage/input/column_names.h"
#include "storage/output/text_results.h"

namespace sluice {
namespace {

// Turns a listed id into the data set's own spelling of it.
class IdSpelling {
 public:
  // With `ends`, the ids are the src and the dst of links.
  IdSpelling(const Resources& resources, const StoredDataset& dataset, bool ends)
      : resources_(resources), dataset_(dataset), sided_(ends && Sides::Of(resources, dataset)) {}

  // The result is valid until Clear. `column` counts the ids of a row.
  Cell Respell(Cell id, size_t column) {
    if (id.kind == Cell::Kind::kText && WithoutFormulaGuard(id.text()) != id.text() &&
        !HasGuardedIds()) {
      id = Cell::Text(WithoutFormulaGuard(id.text()));
    }
    if (!sided_) return id;
    // Links may be listed as the edges were, before import named their sides.
    Digits spare;
    const std::string_view text = TextOf(id, spare);
    if (text.starts_with("src:") || text.starts_with("dst:")) return id;
    return Cell::Text(made_.emplace_back((column == 0 ? "src:" : "dst:") + std::string(text)));
  }

  void Clear() { made_.clear(); }

 private:
  // Our CSV puts an apostrophe before a formula. If the data set was imported from such a file,
  // the apostrophes are part of its ids.
  bool HasGuardedIds() {
    if (guarded_) return *guarded_;
    IdCursor ids(resources_, dataset_.folder(), dataset_.manifest());
    bool found = false;
    for (uint64_t rank = 0; !found && rank < dataset_.info().nodes; ++rank) {
      const std::string_view id = ids.IdOf(rank);
      found = WithoutFormulaGuard(id) != id;
    }
    return guarded_.emplace(found);
  }

  const Resources& resources_;
  const StoredDataset& dataset_;
  bool sided_;
  std::optional<bool> guarded_;
  std::deque<std::string> made_;
};

struct ListRequest {
  InputRole role;
  const ReadOptions& options;
  std::function<std::vector<size_t>(const TableInfo&)> id_columns;
  OtherColumns others;
};

std::unique_ptr<BlockFile> ReadRanks(const Resources& resources, const StoredDataset& dataset,
                                     const Path& file, const ListRequest& request) {
  const OtherColumns& others = request.others;
  IdMapper ids(resources, resources.memory.available() / 2);
  BlockFileWriter origin_file(resources, kLeastStreamBuffer);
  OriginWriter origins(origin_file);
  // A header that is taken for an id is then reported as unknown, so doubt need not stop the job.
  const std::vector<Source> sources = ListSources(resources.fs, {&file, 1});
  DataCheck check({.ragged_rows = Remedy::kKeep});
  Shards shards(resources, sources,
                {.role = request.role, .options = request.options, .doubt_is_row = true}, check,
                "nodes");
  size_t ids_in_row = 1;
  while (Table* table = shards.NextTable()) {
    const TableInfo& info = table->info();
    const std::vector<size_t> columns = request.id_columns(info);
    ids_in_row = columns.size();
    IdSpelling spelling(resources, dataset, /*ends=*/ids_in_row == 2);
    if (!others) table->Select(columns);
    CellBatch batch = shards.NextBatch();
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
        listed[i] = spelling.Respell(listed[i], i % columns.size());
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
  const NodeSink sink{.nodes = [&](std::span<const NodeId> nodes) { writer.AppendValues(nodes); },
                      .unknown =
                          [&](uint64_t row, const std::function<std::string()>& id) {
                            Fail(ErrorKind::kInput,
                                 "{}: node {} is not in {}; correct or remove it",
                                 OriginOf(resources.memory, *lines, row / ids_in_row), Quote(id()),
                                 dataset.folder().string());
                          }};
  const Manifest& manifest = dataset.manifest();
  if (manifest.info.id_kind == IdKind::kRow) {
    ids.MapToRows(manifest.first_id, manifest.info.nodes, sink);
  } else {
    IdCursor known(resources, dataset.folder(), manifest);
    ids.Map([&](std::string_view id, bool) { return known.Find(id); }, sink);
  }
  return writer.FinishAndOpen();
}

std::unique_ptr<BlockFile> ReadNodes(const Resources& resources, const StoredDataset& dataset,
                                     const Path& file, const ListRequest& request) {
  resources.memory.Require(LeastNodeListMemory(dataset, resources.io), "reading a list of nodes");
  auto ranks = ReadRanks(resources, dataset, file, request);
  return dataset.info().parts == 0 ? std::move(ranks) : NodesOfRanks(resources, dataset, *ranks);
}

// By header, or else in the order src, relation, dst. The relation comes last in the result.
std::vector<size_t> FindLinkColumns(const TableInfo& table, LinkColumns wanted) {
  const auto [typed, destinations] = wanted;
  std::vector<std::optional<size_t>> found = {FindColumn(table, Meaning::kSource)};
  if (!destinations && !found[0]) found[0] = FindColumn(table, Meaning::kNode);
  if (typed) found.push_back(FindColumn(table, Meaning::kRelation));
  if (destinations) found.push_back(FindColumn(table, Meaning::kDestination));
  const bool named = std::ranges::all_of(found, &std::optional<size_t>::has_value);
  const size_t skipped = !table.headers.empty() && IsIndexHeader(table.headers[0]) ? 1 : 0;
  bool in_order = table.columns == skipped + found.size();
  for (size_t i = 0; i < found.size(); ++i)
    in_order &= found[i].value_or(skipped + i) == skipped + i;
  if (!named && !in_order) {
    Fail(ErrorKind::kInput,
         "{}: has {} column{}, and needs src{}{}, in that order or under those names", table.name,
         table.columns, table.columns == 1 ? "" : "s", typed ? ", relation" : "",
         destinations ? ", dst" : "");
  }
  std::vector<size_t> columns;
  columns.reserve(found.size());
  for (const auto& column : found)
    columns.push_back(named ? column.value_or(0) : skipped + columns.size());
  if (typed) std::swap(columns[1], columns.back());
  return columns;
}

// Finds the data set's relations by the words that it was imported with.
class RelationCodes {
 public:
  RelationCodes(const Resources& resources, const StoredDataset& dataset)
      : dataset_(dataset), words_(resources.memory, "relations", "check the file") {
    const HeldSchema held = ReadSchema(resources, dataset.folder(), dataset.manifest());
    const Schema& schema = held.schema;
    for (uint32_t i = 0; i < dataset.info().relations; ++i) {
      const std::string word = schema.relations.empty() ? std::to_string(i) : schema.relations[i];
      words_.CodeOf(Cell::Text(word), {}, 0);
    }
  }

  uint32_t Find(Cell cell, const TableInfo& table, uint64_t line) {
    if (cell.kind == Cell::Kind::kText) cell = Cell::Text(WithoutFormulaGuard(cell.text()));
    const bool word = !cell.null() && cell.kind != Cell::Kind::kList;
    const uint32_t code = word ? words_.CodeOf(cell, table, line) : UINT32_MAX;
    if (code < dataset_.info().relations) return code;
    Fail(ErrorKind::kInput, "{}: relation {} is not in {}; correct or remove it", table.Where(line),
         Quote(cell), dataset_.folder().string());
  }

 private:
  const StoredDataset& dataset_;
  Vocabulary words_;
};

Negatives ReadLinksOrRows(const Resources& resources, const StoredDataset& dataset,
                          const Path& file, const ReadOptions& options, LinkColumns wanted,
                          bool takes_rows) {
  const auto [typed, destinations] = wanted;
  const size_t ends = destinations ? 2 : 1;
  uint64_t in_row = 0;
  RelationCodes codes(resources, dataset);
  BlockFileWriter relation_file(resources, kLeastStreamBuffer);
  size_t relation_column = 0;
  const auto choose = [&](const TableInfo& table) {
    if (takes_rows && table.format == FileFormat::kNpy && table.columns > (typed ? 3 : 2)) {
      std::vector<size_t> all(in_row = table.columns);
      std::iota(all.begin(), all.end(), 0);
      return all;
    }
    std::vector<size_t> columns = FindLinkColumns(table, wanted);
    relation_column = columns.back();
    columns.resize(ends);
    return columns;
  };
  const auto note_relations = [&](const TableInfo& table, const CellBatch& batch, size_t) {
    for (size_t row = 0; typed && in_row == 0 && row < batch.rows(); ++row)
      relation_file.AppendValue(
          codes.Find(batch.row(row)[relation_column], table, batch.lines[row]));
  };
  const InputRole role = typed && destinations ? InputRole::kTriples : InputRole::kEdges;
  auto node_file = ReadNodes(resources, dataset, file, {role, options, choose, note_relations});
  if (node_file->bytes() == 0) Fail(ErrorKind::kInput, "{}: lists no links", file.string());
  if (in_row > 0) return {std::move(node_file), in_row};

  const auto listed = relation_file.FinishAndOpen();
  const auto relations = StreamOf(resources.memory, *listed, kLeastStreamBuffer);
  const auto nodes = StreamOf(resources.memory, *node_file, kLeastStreamBuffer);
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  for (std::array<uint64_t, 3> link{}; nodes->ReadValue(link[0]);) {
    uint32_t relation = 0;
    relations->ReadValue(relation);
    link = {link[0], relation, link[0]};
    if (destinations) nodes->ReadValue(link[2]);
    AppendIds(writer, dataset.manifest().id_bytes, link);
  }
  return {writer.FinishAndOpen()};
}

}  // namespace

std::unique_ptr<BlockFile> ReadLinkList(const Resources& resources, const StoredDataset& dataset,
                                        const Path& file, const ReadOptions& options,
                                        LinkColumns wanted) {
  return ReadLinksOrRows(resources, dataset, file, options, wanted, /*takes_rows=*/false).file;
}

Negatives ReadNegatives(const Resources& resources, const StoredDataset& dataset, const Path& file,
                        const ReadOptions& options) {
  return ReadLinksOrRows(resources, dataset, file, options,
                         {.relation = dataset.info().relations > 0}, /*takes_rows=*/true);
}

size_t ListColumn(const TableInfo& table) {
  if (table.format == FileFormat::kNpy && table.columns > 1) {
    Fail(ErrorKind::kInput, "{}: has {} columns, but a list of nodes has one", table.name,
         table.columns);
  }
  const bool indexed =
      table.columns > 1 && !table.headers.empty() && IsIndexHeader(table.headers[0]);
  return FindColumn(table, Meaning::kNode).value_or(table.index_column.value_or(indexed ? 1 : 0));
}

std::unique_ptr<BlockFile> ReadNodeList(const Resources& resources, const StoredDataset& dataset,
                                        const Path& file, const ReadOptions& options,
                                        const OtherColumns& others) {
  const auto choose = [&](const TableInfo& table) {
    return std::vector{others && table.format == FileFormat::kNpy ? 0 : ListColumn(table)};
  };
  return ReadNodes(resources, dataset, file,
                   {others ? InputRole::kLabels : InputRole::kNodeList, options, choose, others});
}

uint64_t LeastNodeListMemory(const StoredDataset& dataset, IoBackend io) {
  return MiB(8) + (dataset.info().parts == 0 ? 0 : RankScanShape(dataset, io).Footprint());
}

}  // namespace sluice
