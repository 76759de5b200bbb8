#include "engine/host/new_row_reader.h"

#include <algorithm>
#include <utility>

#include "engine/infer/seed_list.h"
#include "storage/base/fail.h"
#include "storage/schema/cells.h"
#include "storage/schema/suggest.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

// The text of a row's cell, which is empty if the row leaves the column out.
std::string_view TextIn(const NewRow& row, const std::string& column) {
  const auto cell = row.cells.find(column);
  return column.empty() || cell == row.cells.end() ? "" : Trim(cell->second);
}

// The id in a foreign key as programs write those: nothing for a null, and 7 for "7.0".
std::string_view IdInKey(std::string_view text) {
  if (text == "\\N" || IsNullWord(text) || text == "None" || text == "NA") return "";
  const std::string_view whole = text.substr(0, text.size() - (text.ends_with(".0") ? 2 : 0));
  return ParseCanonical(whole) ? whole : text;
}

}  // namespace

uint64_t IdFinders::Footprint(const Graph& graph, const std::vector<NodeSetId>& sets) {
  uint64_t bytes = 0;
  for (const NodeSetId set : sets) bytes += IdFinder::Footprint(graph.nodes(set));
  return bytes;
}

IdFinders::IdFinders(BufferManager& memory, const Graph& graph,
                     const std::vector<NodeSetId>& sets) {
  for (const NodeSetId set : sets) finders_.try_emplace(set, memory, graph.nodes(set));
}

NodeId IdFinders::Find(NodeSetId set, std::string_view id) {
  return id.empty() ? kNoNode : FindAsWritten(finders_.at(set), id);
}

NewRowReader::NewRowReader(const Graph& graph, NodeSetId type)
    : graph_(graph), type_(type), set_(graph.nodes(type)), named_sets_{type} {
  // A key that has no reverse is known only by the name of its edge type.
  const std::string prefix = set_.name + ".";
  for (const EdgeSet& edges : graph.edge_sets()) {
    if (edges.dst == type && !edges.key_column.empty()) {
      keys_.emplace(edges.key_column, edges.src);
    } else if (edges.src == type && edges.name.starts_with(prefix)) {
      keys_.emplace(edges.name.substr(prefix.size()), edges.dst);
    }
  }
  const auto add = [&](const std::string& column) {
    if (!column.empty() && std::ranges::count(columns_, column) == 0) columns_.push_back(column);
  };
  add(set_.id_column);
  add(set_.time_column);
  for (const auto& [column, set] : keys_) {
    add(column);
    if (std::ranges::count(named_sets_, set) == 0) named_sets_.push_back(set);
  }
  for (const Field& field : set_.fields) add(field.name);
}

Graph NewRowReader::WithSpareNodes() const {
  std::vector<NodeSet> nodes(graph_.node_sets().begin(), graph_.node_sets().end());
  for (const auto& [column, set] : keys_) {
    if (!nodes[set].has_table) nodes[set].segments.back().nodes.end = ++nodes[set].count;
  }
  return {graph_.folder(),
          graph_.info(),
          std::move(nodes),
          {graph_.edge_sets().begin(), graph_.edge_sets().end()},
          {},
          graph_.latest_time()};
}

std::optional<Time> NewRowReader::TimeOf(const NewRow& row) const {
  const Cell cell = Cell::Text(TextIn(row, set_.time_column));
  if (cell.null()) return std::nullopt;
  if (const std::optional<Time> time = ParseTime(cell, set_.time_style)) return time;
  Fail(ErrorKind::kInput, "a new row's column {} {}", Quote(set_.time_column),
       WhyNoTime(cell, set_.time_style));
}

AppendedRow NewRowReader::Read(const NewRow& row, IdFinders& ids) const {
  for (const auto& [column, text] : row.cells) {
    if (std::ranges::count(columns_, column) > 0) continue;
    Fail(ErrorKind::kInput, "a new row has the column {}, which is not read of \"{}\"; {}",
         Quote(column), set_.name, Suggest(column, columns_, "columns"));
  }
  if (const std::string_view id = TextIn(row, set_.id_column); ids.Find(type_, id) != kNoNode) {
    Fail(ErrorKind::kInput,
         "{} is among the \"{}\" of {} already; predict it by its id, or leave the id out",
         Quote(id), set_.name, graph_.folder().string());
  }
  AppendedRow read;
  read.cells.resize(CellsOf(set_.fields));
  uint32_t* out = read.cells.data();
  for (const Field& field : set_.fields) {
    const Cell cell = Cell::Text(TextIn(row, field.name));
    if (!EncodeCell(field, cell, '.', set_.time_style, out))
      Fail(ErrorKind::kInput, "a new row's {}", WhyUnfit(field, cell, '.', set_.time_style));
    out += field.width;
  }
  ReadKeys(row, ids, read);
  return read;
}

void NewRowReader::ReadKeys(const NewRow& row, IdFinders& ids, AppendedRow& read) const {
  std::map<NodeSetId, std::map<std::string_view, NodeId>> spares;  // By set, and then by id.
  for (const auto& [column, set] : keys_) {
    const std::string_view text = TextIn(row, column);
    const std::string_view id = IdInKey(text);
    NodeId node = ids.Find(set, text);
    if (node == kNoNode && id.empty()) continue;
    if (node == kNoNode && id != text) node = ids.Find(set, id);
    const NodeSet& named = graph_.nodes(set);
    if (node == kNoNode && named.has_table) {
      Fail(ErrorKind::kInput,
           "a new row's column {} is {}, which is not among the \"{}\" of {}; append that row "
           "first, or leave the key empty",
           Quote(column), Quote(text), named.name, graph_.folder().string());
    }
    if (node == kNoNode) {
      const NodeId next = named.count + spares[set].size();
      node = spares[set].try_emplace(id, next).first->second;
    }
    read.keys.emplace(column, node);
  }
}

}  // namespace sluice
