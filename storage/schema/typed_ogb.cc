// OGB's layout for several types, as ogbn-mag has it.
#include "storage/base/fail.h"
#include "storage/import/ogb_layout.h"
#include "storage/open/open_table.h"
#include "storage/schema/array_layout.h"

namespace sluice {
namespace {

// Calls visit(cells) with the texts of each row of one of OGB's small tables.
template <typename Visit>
void ForEachOgbRow(const Resources& resources, const Path& path, const Visit& visit) {
  DataCheck check;
  const auto table = OpenTable(
      resources, SourcesAt(resources.fs, path).at(0),
      {.role = InputRole::kFeatures, .options = {.separator = ",", .header = false}}, check);
  for (CellBatch batch = table->Next(); batch.rows() > 0; batch = table->Next()) {
    for (size_t row = 0; row < batch.rows(); ++row) {
      std::vector<std::string> cells;
      Digits spare;
      for (const Cell& cell : batch.row(row)) cells.emplace_back(TextOf(cell, spare));
      visit(cells);
    }
  }
  check.ThrowIfFailed();
}

void ReadOgbTypes(const Resources& resources, const Path& raw, ArrayLayout& layout) {
  std::vector<std::vector<std::string>> rows;
  ForEachOgbRow(resources, layout.index, [&](const std::vector<std::string>& cells) {
    if (rows.size() < 3) rows.push_back(cells);
  });
  for (size_t i = 0; rows.size() == 2 && i < rows[0].size(); ++i) {
    const std::optional<uint64_t> count = ParseCanonical(rows[1][i]);
    if (!count) break;
    CheckGraphSize(layout.index, *count, 0);
    ArrayLayout::Nodes& nodes = layout.nodes[rows[0][i]] = {.count = *count};
    const Path features = FindOgbTable(resources.fs, raw / "node-feat" / rows[0][i] / "node-feat");
    if (!features.empty()) nodes.features["feat"] = features;
  }
  if (rows.size() != 2 || layout.nodes.size() != rows[0].size()) {
    Fail(ErrorKind::kInput, "{}: should name the node types, above one row of their counts",
         layout.index.string());
  }
}

void ReadOgbRelations(const Resources& resources, const Path& raw, ArrayLayout& layout) {
  const Path list = FindOgbTable(resources.fs, raw / "triplet-type-list");
  if (list.empty()) Fail(ErrorKind::kInput, "{}: has no triplet-type-list.csv.gz", raw.string());
  ForEachOgbRow(resources, list, [&](const std::vector<std::string>& cells) {
    if (cells.size() != 3 || layout.edges.size() == kMaxEdgeTypes)
      Fail(ErrorKind::kInput,
           "{}: should list edge types, each as source, relation and destination", list.string());
    const Path folder =
        raw / "relations" / fmt::format("{}___{}___{}", cells[0], cells[1], cells[2]);
    ArrayLayout::Edges edges{cells[0], cells[1], cells[2],
                             FindOgbTable(resources.fs, folder / "edge")};
    if (edges.path.empty()) Fail(ErrorKind::kInput, "{}: has no edge.csv.gz", folder.string());
    if (const Path features = FindOgbTable(resources.fs, folder / "edge-feat"); !features.empty())
      edges.features["feat"] = features;
    layout.edges.push_back(std::move(edges));
  });
}

// Each type that has labels and lists of splits gives a task, which is named for it.
void ReadOgbTasks(const Resources& resources, const ImportOptions& options, ArrayLayout& layout) {
  using enum ArrayColumns::Kind;
  const Path splits = FindOgbSplit(resources.fs, options);
  for (const auto& [type, nodes] : layout.nodes) {
    const Path labels =
        FindOgbTable(resources.fs, options.ogb / "raw/node-label" / type / "node-label");
    std::vector<Path> lists;
    for (const char* split : NamesOf(Split{}))
      lists.push_back(splits.empty() ? "" : FindOgbTable(resources.fs, splits / type / split));
    if (labels.empty()) continue;
    if (lists[0].empty()) {
      resources.monitor.NoticeOnce(
          fmt::format("{}: is left out, for having no split", labels.string()));
      continue;
    }
    layout.tasks.push_back({.name = type,
                            .type = type,
                            .labels = WidthOfArray(resources, labels),
                            .blocks = {{{.kind = kRowNumber, .rows = nodes.count},
                                        {.kind = kSplit, .paths = lists, .rows = nodes.count},
                                        {.kind = kSpread, .paths = {labels}}}}});
  }
}

}  // namespace

std::optional<ArrayLayout> TypedOgbLayout(const Resources& resources,
                                          const ImportOptions& options) {
  const Path raw = options.ogb / "raw";
  ArrayLayout layout{.index = FindOgbTable(resources.fs, raw / "num-node-dict")};
  if (layout.index.empty()) return std::nullopt;
  ReadOgbTypes(resources, raw, layout);
  ReadOgbRelations(resources, raw, layout);
  ReadOgbTasks(resources, options, layout);
  return layout;
}

}  // namespace sluice
