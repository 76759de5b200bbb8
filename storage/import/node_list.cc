#include "storage/import/node_list.h"

#include <array>

#include "storage/base/fail.h"
#include "storage/ids/id_mapper.h"
#include "storage/ids/ranks.h"
#include "storage/import/id_cells.h"
#include "storage/import/origins.h"
#include "storage/import/shards.h"
#include "storage/input/column_names.h"
#include "storage/output/text_results.h"

namespace sluice {
namespace {

std::unique_ptr<BlockFile> ReadRanks(const Resources& resources, const StoredDataset& dataset,
                                     const Path& file, const ReadOptions& options,
                                     const OtherColumns& others) {
  IdMapper ids(resources, resources.memory.available() / 2);
  BlockFileWriter origin_file(resources, kLeastStreamBuffer);
  OriginWriter origins(origin_file);
  // A header that is taken for an id is then reported as unknown, so doubt need not stop the job.
  const std::vector<Source> sources = ListSources(resources.fs, {&file, 1});
  DataCheck check({.ragged_rows = Remedy::kKeep});
  Shards shards(
      resources, sources,
      {.role = others ? Role::kLabels : Role::kNodeList, .options = options, .doubt_is_row = true},
      check, "nodes");
  while (Table* table = shards.NextTable()) {
    const TableInfo& info = table->info();
    const std::array column = {others && info.format == FileFormat::kNpy ? 0 : ListColumn(info)};
    if (!others) table->Select(column);
    CellBatch batch = shards.NextBatch();
    const IdCells cells(info, batch, column, /*any_text=*/true, check);
    std::vector<Cell> listed;
    for (; batch.rows() > 0; batch = shards.NextBatch()) {
      listed.resize(batch.rows());
      for (size_t row = 0; row < batch.rows(); ++row) {
        if (!cells.Read(batch.row(row)[column[0]], batch.lines[row], listed[row])) {
          Fail(ErrorKind::kInput, "{}: has no node id; correct or remove it",
               info.Where(batch.lines[row]));
        }
        // Our own CSV, which guards formulas, is a usual source of such tables.
        if (others && info.has_lines() && listed[row].kind == Cell::Kind::kText) {
          listed[row] = Cell::Text(WithoutFormulaGuard(listed[row].text()));
        }
      }
      ids.Add(listed, /*declares=*/false);
      if (others) others(info, batch, column[0]);
      origins.Add(info, batch.lines);
    }
  }
  origins.Flush();
  const auto lines = origin_file.FinishAndOpen();

  BlockFileWriter writer(resources, kLeastStreamBuffer);
  const NodeSink sink{
      .nodes = [&](std::span<const NodeId> nodes) { writer.AppendValues(nodes); },
      .unknown =
          [&](uint64_t row, const std::function<std::string()>& id) {
            Fail(ErrorKind::kInput, "{}: node {} is not in {}; correct or remove it",
                 OriginOf(resources.memory, *lines, row), Quote(id()), dataset.folder().string());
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

}  // namespace

size_t ListColumn(const TableInfo& table) {
  if (table.format == FileFormat::kNpy && table.columns > 1) {
    Fail(ErrorKind::kInput, "{}: has {} columns, but a list of nodes has one", table.name,
         table.columns);
  }
  const bool indexed =
      table.columns > 1 && !table.headers.empty() && IsIndexHeader(table.headers[0]);
  return FindColumn(table, Meaning::kNode).value_or(indexed ? 1 : 0);
}

std::unique_ptr<BlockFile> ReadNodeList(const Resources& resources, const StoredDataset& dataset,
                                        const Path& file, const ReadOptions& options,
                                        const OtherColumns& others) {
  resources.memory.Require(LeastNodeListMemory(dataset, resources.io), "reading a list of nodes");
  auto ranks = ReadRanks(resources, dataset, file, options, others);
  return dataset.info().parts == 0 ? std::move(ranks) : NodesOfRanks(resources, dataset, *ranks);
}

uint64_t LeastNodeListMemory(const StoredDataset& dataset, IoBackend io) {
  return MiB(8) + (dataset.info().parts == 0 ? 0 : RankScanShape(dataset, io).Footprint());
}

}  // namespace sluice
