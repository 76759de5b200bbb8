#include "storage/schema/array_layout.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "storage/schema/yaml.h"

namespace sluice {
namespace {

// An edge type is named for its relation, and also for its ends if that alone could be another's.
std::string NameOfRelation(const ArrayLayout& layout, const ArrayLayout::Edges& edges) {
  if (std::ranges::count(layout.edges, edges.relation, &ArrayLayout::Edges::relation) == 1 &&
      !edges.relation.starts_with(kReversePrefix))
    return edges.relation;
  return fmt::format("{}__{}__{}", edges.src, edges.relation, edges.dst);
}

bool HasStoredReverse(const ArrayLayout& layout, const ArrayLayout::Edges& edges) {
  return std::ranges::any_of(layout.edges, [&](const ArrayLayout::Edges& other) {
    return (ReverseOf(other.relation) == edges.relation ||
            ReverseOf(edges.relation) == other.relation) &&
           other.src == edges.dst && other.dst == edges.src;
  });
}

// A table of arrays, as it is put together.
struct LayoutTable {
  void Add(const ArrayLayout::Features& features) {
    for (const auto& [name, path] : features) {
      headers.push_back(name);
      blocks[0].push_back({.paths = {path}});
    }
  }

  std::vector<std::string> headers;
  std::vector<ArrayBlock> blocks;
};

}  // namespace

SchemaFile SchemaOfArrays(const ArrayLayout& layout) {
  using enum ArrayColumns::Kind;
  std::map<std::string, LayoutTable> nodes;
  std::map<std::string, LayoutTable> edges;
  std::map<std::string, LayoutTable> tasks;
  std::string text = "nodes:\n";
  // Each entry names a file of its own, so that none is taken for another's table.
  int files = 0;
  const auto add = [&](const std::string& name, std::string_view keys) {
    text += fmt::format("  {}: {{file: table-{}, {}}}\n", YamlScalar(name), ++files, keys);
  };
  for (const auto& [type, set] : layout.nodes) {
    add(type, "id: _id");
    nodes[type] = {{"_id"}, {{{.kind = kRowNumber, .rows = set.count}}}};
    nodes[type].Add(set.features);
    text += fmt::format("  # {} nodes\n", set.count);
  }
  text += "edges:\n";
  for (const ArrayLayout::Edges& set : layout.edges) {
    const std::string name = NameOfRelation(layout, set);
    add(name, fmt::format("src: {{_src: {}}}, dst: {{_dst: {}}}, reverse: {}", YamlScalar(set.src),
                          YamlScalar(set.dst), !HasStoredReverse(layout, set)));
    edges[name] = {{"_src", "_dst"}, {{{.kind = kEdges, .paths = {set.path}}}}};
    edges[name].Add(set.features);
  }
  text += "tasks:\n";
  for (const ArrayLayout::Task& task : layout.tasks) {
    LayoutTable& table = tasks[task.name] = {{"_id", "_split"}, task.blocks};
    for (size_t i = 0; i < task.labels; ++i)
      table.headers.push_back(task.labels == 1 ? "label" : fmt::format("label_{}", i));
    add(task.name,
        fmt::format("node: {{_id: {}}}, split: _split, label: [{}]", YamlScalar(task.type),
                    fmt::join(std::span(table.headers).subspan(2), ", ")));
  }

  SchemaFile schema = ParseSchema(text, layout.index.string() + ", as a schema");
  const auto attach = [&](auto& entries, std::map<std::string, LayoutTable>& tables) {
    for (auto& entry : entries) {
      LayoutTable& table = tables.at(entry.name);
      entry.file.paths = {layout.index};
      ReadFromArrays(std::move(table.headers), std::move(table.blocks), entry.file);
    }
  };
  attach(schema.nodes, nodes);
  attach(schema.edges, edges);
  attach(schema.tasks, tasks);
  return schema;
}

}  // namespace sluice
