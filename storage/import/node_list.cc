#include "storage/import/node_list.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "storage/base/fail.h"
#include "storage/dataset/schema.h"
#include "storage/ids/ordinals.h"
#include "storage/ids/sides.h"
#include "storage/import/edge_ends.h"
#include "storage/import/end_finder.h"
#include "storage/import/list_headers.h"
#include "storage/import/list_reader.h"
#include "storage/import/shards.h"
#include "storage/import/vocabulary.h"
#include "storage/input/column_names.h"
#include "storage/output/text_results.h"

namespace sluice {
namespace {

// The columns whose headers the graph's ends were `imported` under, which come in pairs, or else
// those that name the ends.
Ends EndsByName(const TableInfo& table, std::span<const std::string> imported,
                const std::array<ListHeaders, 2>& headers) {
  const Ends near{headers[0].Named(table), headers[1].Named(table)};
  for (const int needed : {2, 1}) {
    for (size_t i = 0; i < imported.size(); i += 2) {
      const Ends ends{ColumnCalled(table, imported[i]), ColumnCalled(table, imported[i + 1])};
      if (int{ends.src.has_value()} + int{ends.dst.has_value()} == needed) return ends;
    }
    if (needed == 2 && near.src && near.dst && near.src != near.dst) return near;
  }
  const Ends usual{FindColumn(table, Meaning::kSource), FindColumn(table, Meaning::kDestination)};
  if (usual.src || usual.dst || table.headers.empty()) return usual;
  if (near.src != near.dst) return near;
  std::vector<size_t> all(table.columns);
  std::iota(all.begin(), all.end(), 0);
  return NamedEnds(table, all);
}

// A column, other than those `used`, that may say which rows are links and which are not.
std::optional<size_t> FindTruthColumn(const TableInfo& table, std::span<const size_t> used) {
  for (size_t column = 0; column < table.headers.size(); ++column) {
    const std::string& header = table.headers[column];
    const bool labels = Means(header, Meaning::kLabel) || Lower(header) == "edge_label";
    if (labels && std::ranges::count(used, column) == 0) return column;
  }
  return std::nullopt;
}

void RequireTruth(const TableInfo& table, const CellBatch& batch, size_t column, bool truth) {
  for (size_t row = 0; row < batch.rows(); ++row) {
    const double label = NumberOf(batch.row(row)[column], table.decimal).value_or(NAN);
    if (!(truth ? label <= 0 : label > 0)) continue;
    Fail(ErrorKind::kInput,
         "{}: {} is {}, but every row of this file counts as a {} link; give true links as "
         "--valid-edges or --test-edges, and false ones as --valid-negatives or --test-negatives",
         table.Where(batch.lines[row]), table.ColumnName(column), label, truth ? "true" : "false");
  }
}

// Finds the columns by header, or else in the order src, relation, dst. The relation comes last in
// the result.
IdColumns FindLinkColumns(const TableInfo& table, const LinkColumns& wanted,
                          std::span<const std::string> imported,
                          const std::array<ListHeaders, 2>& headers) {
  const bool typed = wanted.relation;
  const bool destinations = wanted.dst;
  const Ends ends = EndsByName(table, imported, headers);
  std::vector<std::optional<size_t>> found = {ends.src};
  if (!destinations && !found[0]) found[0] = FindColumn(table, Meaning::kNode);
  if (typed) found.push_back(FindColumn(table, Meaning::kRelation));
  if (destinations) found.push_back(ends.dst);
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
  if (!found.front()) headers[0].Check(table, columns[0]);
  if (destinations && !found.back()) headers[1].Check(table, columns[1]);
  return {columns, destinations && (ends.src || ends.dst || table.headers.empty())};
}

// Finds the data set's relations by the words that it was imported with.
class RelationCodes {
 public:
  RelationCodes(const Resources& resources, const Graph& dataset)
      : dataset_(dataset), words_(resources.memory, "relations", "check the file") {
    const HeldSchema held = ReadSchema(resources, dataset);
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
  const Graph& dataset_;
  Vocabulary words_;
};

// The headers that name the src and the dst of the data set's links. Empty if it knows of none.
std::vector<std::string> HeadersOfEnds(const Resources& resources, const Graph& dataset) {
  const LinkView* const view = dataset.link_view();
  if (view == nullptr) return ReadSchema(resources, dataset).schema.ends;
  std::vector<std::string> headers = view->edges.end_columns;
  const std::string& src = view->src.id_column;
  const std::string& dst = view->dst.id_column;
  if (!src.empty() && !dst.empty() && src != dst) headers.insert(headers.end(), {src, dst});
  return headers;
}

Negatives ReadLinksOrRows(const Resources& resources, const Graph& dataset, const Path& file,
                          const ReadOptions& options, const LinkColumns& wanted, bool takes_rows) {
  const bool typed = wanted.relation;
  const bool destinations = wanted.dst;
  const std::optional<bool> truth = wanted.truth;
  const std::vector<std::string> imported = HeadersOfEnds(resources, dataset);
  const std::array headers = ListHeaders::OfEnds(resources, dataset);
  std::optional<size_t> label_column;
  const size_t ends = destinations ? 2 : 1;
  uint64_t in_row = 0;
  RelationCodes codes(resources, dataset);
  BlockFileWriter relation_file(resources, kLeastStreamBuffer);
  size_t relation_column = 0;
  const auto choose = [&](const TableInfo& table) {
    if (takes_rows && table.format == FileFormat::kNpy && table.columns > (typed ? 3 : 2)) {
      if (dataset.link_view() != nullptr) {
        Fail(ErrorKind::kInput,
             "{}: has rows of ids, which do not say their types; list the negatives as src, dst",
             table.name);
      }
      std::vector<size_t> all(in_row = table.columns);
      std::iota(all.begin(), all.end(), 0);
      return IdColumns{all};
    }
    IdColumns found = FindLinkColumns(table, wanted, imported, headers);
    label_column = truth ? FindTruthColumn(table, found.columns) : std::nullopt;
    relation_column = found.columns.back();
    found.columns.resize(ends);
    return found;
  };
  const auto note_relations = [&](const TableInfo& table, const CellBatch& batch, size_t ids) {
    if (wanted.others) wanted.others(table, batch, ids);
    if (label_column && truth) RequireTruth(table, batch, *label_column, *truth);
    for (size_t row = 0; typed && in_row == 0 && row < batch.rows(); ++row)
      relation_file.AppendValue(
          codes.Find(batch.row(row)[relation_column], table, batch.lines[row]));
  };
  const InputRole role = typed && destinations ? InputRole::kTriples : InputRole::kEdges;
  auto node_file = ReadNodes(
      resources, dataset, file,
      {.role = role,
       .options = options,
       .id_columns = choose,
       .others = note_relations,
       .named_columns =
           NamedColumns({dataset.link_view() == nullptr ? std::vector<std::string>() : imported}),
       .time_cells = static_cast<bool>(wanted.others)});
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
    AppendIds(writer, dataset.id_bytes(), link);
  }
  return {writer.FinishAndOpen()};
}

}  // namespace

std::unique_ptr<BlockFile> ReadLinkList(const Resources& resources, const Graph& dataset,
                                        const Path& file, const ReadOptions& options,
                                        const LinkColumns& wanted) {
  return ReadLinksOrRows(resources, dataset, file, options, wanted, /*takes_rows=*/false).file;
}

Negatives ReadNegatives(const Resources& resources, const Graph& dataset, const Path& file,
                        const ReadOptions& options) {
  return ReadLinksOrRows(resources, dataset, file, options,
                         {.relation = dataset.info().relations > 0, .truth = false},
                         /*takes_rows=*/true);
}

std::unique_ptr<BlockFile> ReadNodeList(const Resources& resources, const Graph& dataset,
                                        const Path& file, const ReadOptions& options,
                                        const OtherColumns& others) {
  const ListHeaders headers = ListHeaders::OfNodes(resources, dataset);
  const std::array ends = ListHeaders::OfEnds(resources, dataset);
  const auto choose = [&](const TableInfo& table) {
    if (others && table.format == FileFormat::kNpy)
      return IdColumns{{FindColumn(table, Meaning::kNode).value_or(0)}};
    for (const Side end : {Side::kSrc, Side::kDst}) {
      const std::optional<size_t> named = ends[static_cast<size_t>(end)].Named(table);
      if (named) return IdColumns{{*named}, /*ends=*/true, end};
    }
    const FoundIds found = headers.Find(table);
    // A caller that wants the other columns expects numbers in them.
    return IdColumns{.columns = {found.column},
                     .rivals = others ? std::vector<size_t>() : found.rivals};
  };
  return ReadNodes(resources, dataset, file,
                   {others ? InputRole::kLabels : InputRole::kNodeList, options, choose, others,
                    /*records=*/static_cast<bool>(others)});
}

std::unique_ptr<BlockFile> ReadEndList(const Resources& resources, const Graph& dataset,
                                       const Path& file, const ReadOptions& options, Side end) {
  const ListHeaders headers = ListHeaders::OfEnds(resources, dataset)[static_cast<size_t>(end)];
  const auto choose = [&](const TableInfo& table) {
    const FoundIds found = headers.Find(table);
    return IdColumns{{found.column}, /*ends=*/true, end, found.rivals};
  };
  auto nodes = ReadNodes(resources, dataset, file,
                         {.role = InputRole::kNodeList,
                          .options = options,
                          .id_columns = choose,
                          .named_columns = NamedColumns({headers.names()})});
  if (nodes->bytes() == 0) Fail(ErrorKind::kInput, "{}: lists no nodes", file.string());
  return nodes;
}

uint64_t LeastNodeListMemory(const Graph& dataset, IoBackend io) {
  if (dataset.link_view() != nullptr)
    return MiB(8) + (2 * EndFinder::Footprint(*dataset.link_view()));
  return MiB(8) + (!HasRanks(dataset) ? 0 : OrdinalScanShape(dataset, io).Footprint());
}

}  // namespace sluice
