#include "tests/storage/relational/facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "storage/dataset/edge_cursor.h"
#include "storage/ids/id_finder.h"
#include "storage/schema/cells.h"
#include "storage/verify/verify.h"

namespace sluice::test {
namespace {

std::string Seconds(Time time) {
  if (time == kAlways || time == kEndOfTime) return "-";
  return fmt::format("{}", static_cast<double>(time) / kOneSecond);
}

template <typename T>
T ValueAt(const void* bytes, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(bytes) + (index * sizeof value), sizeof value);
  return value;
}

std::string TextOfCell(const Field& field, uint32_t cell) {
  if (field.encoding != ColumnEncoding::kCategory) {
    const auto value = std::bit_cast<float>(cell);
    return std::isnan(value) ? "-" : fmt::format("{}", value);
  }
  for (const std::string& name : field.categories) {
    if (CategoryCode(name) == cell) return name;
  }
  return cell == 0 ? "-" : "?";
}

std::string TextOfRow(std::span<const Field> fields, const void* cells, size_t row) {
  std::string text;
  size_t at = row * CellsOf(fields);
  for (const Field& field : fields) {
    text += " " + field.name + "=" + TextOfCell(field, ValueAt<uint32_t>(cells, at));
    at += field.width;
  }
  return text;
}

class FactLister {
 public:
  explicit FactLister(const Path& dataset) : graph_(box_.resources, dataset) {
    VerifyDataset(box_.resources, dataset);
    for (const NodeSet& set : graph_.node_sets()) AddNodes(set);
    for (const EdgeSet& set : graph_.edge_sets()) AddEdges(set);
    for (const TaskTable& task : graph_.tasks()) AddExamples(task);
    std::ranges::sort(facts_);
  }

  const Facts& facts() const { return facts_; }

 private:
  std::string Load(const Column& values) {
    std::string bytes(values.bytes(), '\0');
    if (const auto stream = StreamOfColumn(box_.memory, values, kLeastStreamBuffer)) {
      stream->Read(std::as_writable_bytes(std::span(bytes)));
    }
    return bytes;
  }

  void AddNodes(const NodeSet& set) {
    IdFinder finder(box_.memory, set);
    std::vector<std::string>& ids = ids_.emplace_back();
    for (NodeId node = 0; node < set.count; ++node) ids.emplace_back(finder.IdOf(node));
    for (const NodeSegment& segment : set.segments) {
      const std::string times = Load(segment[column::kTimes]);
      const std::string cells = Load(segment[column::kCells]);
      for (size_t row = 0; row < segment.nodes.size(); ++row) {
        facts_.push_back(
            fmt::format("node {} {} {}{}", set.name, ids[segment.nodes.begin + row],
                        times.empty() ? "-" : Seconds(ValueAt<Time>(times.data(), row)),
                        TextOfRow(set.fields, cells.data(), row)));
      }
      const std::string keys = Load(segment.changes.keys);
      const std::string changed = Load(segment.changes.cells);
      for (size_t row = 0; row < segment.changes.keys.rows; ++row) {
        facts_.push_back(fmt::format("change {} {} {}{}", set.name,
                                     ids.at(ValueAt<NodeId>(keys.data(), 2 * row)),
                                     Seconds(ValueAt<Time>(keys.data(), (2 * row) + 1)),
                                     TextOfRow(set.fields, changed.data(), row)));
      }
    }
  }

  void AddEdges(const EdgeSet& set) {
    std::map<NodeId, Time> latest;
    for (const EdgeSegment& segment : set.segments) {
      for (EdgeCursor cursor(box_.memory, segment, kLeastStreamBuffer); cursor.Next();) {
        const TypedEdge& edge = cursor.edge();
        Time& before = latest.try_emplace(edge.dst, kAlways).first->second;
        EXPECT_LE(std::exchange(before, edge.time), edge.time) << set.name;
        facts_.push_back(fmt::format("edge {} {} {} {}{}{}", set.name, ids_[set.src].at(edge.src),
                                     ids_[set.dst].at(edge.dst), Seconds(edge.time),
                                     set.weighted ? fmt::format(" weight={}", edge.weight) : "",
                                     TextOfRow(set.fields, edge.cells.data(), 0)));
      }
    }
  }

  std::string TextOfLabel(const TaskTable& task, const char* label) const {
    if (task.info.links) return ids_[graph_.edges(task.set).dst].at(ValueAt<NodeId>(label, 0));
    std::string text;
    for (uint32_t i = 0; i < task.info.classes; ++i) {
      const std::string name = task.labels.empty() ? std::to_string(i) : task.labels[i];
      if (task.info.label_kind == LabelKind::kReal) {
        text += fmt::format("|{}", ValueAt<float>(label, i));
      } else if (task.info.label_kind == LabelKind::kClass ? ValueAt<uint32_t>(label, 0) == i
                                                           : ((label[i / 8] >> (i % 8)) & 1) != 0) {
        text += "|" + name;
      }
    }
    return text.empty() ? "-" : text.substr(1);
  }

  void AddExamples(const TaskTable& task) {
    const auto& ids = ids_[task.info.links ? graph_.edges(task.set).src : task.set];
    for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
      const std::string rows = Load(task.split(split));
      for (size_t at = 0; at < rows.size(); at += task.example_bytes()) {
        facts_.push_back(fmt::format("example {} {} {} {} {}", task.info.name, Name(split),
                                     ids.at(ValueAt<NodeId>(&rows[at], 0)),
                                     Seconds(ValueAt<Time>(&rows[at], 1)),
                                     TextOfLabel(task, &rows[at + sizeof(TimedNode)])));
      }
    }
  }

  Sandbox box_;
  Graph graph_;
  std::vector<std::vector<std::string>> ids_;  // By node set, and then by node.
  Facts facts_;
};

}  // namespace

Facts FactsOf(const Path& dataset) { return FactLister(dataset).facts(); }

Facts Only(const Facts& facts, const std::string& prefix) {
  Facts found;
  for (const std::string& fact : facts) {
    if (fact.starts_with(prefix)) found.push_back(fact.substr(prefix.size()));
  }
  return found;
}

ImportReport Tables::Import(const std::string& yaml, const std::string& name) {
  Write("graph.yaml", yaml);
  Sandbox box(machine);
  const SchemaFile schema = ReadSchemaFile(box.resources.fs, folder / "graph.yaml");
  ImportReport report = ImportTables(box.resources, folder / name, schema, options);
  notices = box.notices;
  return report;
}

ImportReport Tables::Append(const std::string& yaml, const std::string& parent,
                            const std::string& child) {
  Write("more.yaml", yaml);
  Sandbox box(machine);
  ImportOptions more = options;
  more.schema = folder / "more.yaml";
  const Graph graph(box.resources, folder / parent);
  ImportReport report = AppendTables(box.resources, graph, folder / child,
                                     SchemaToAppend(box.resources, graph, more), more);
  notices = box.notices;
  return report;
}

}  // namespace sluice::test
