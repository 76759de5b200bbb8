// A typed data set's sets, to JSON and back. The JSON has counts, from which the shapes of the
// columns follow.
#include <array>

#include "storage/dataset/typed_manifest.h"

namespace sluice {
namespace {

enum class ListLayout { kDense, kSparse, kSingle };
constexpr auto NamesOf(ListLayout) { return std::array{"dense", "sparse", "single"}; }

template <typename Values, typename Convert>
Json ListOf(const Values& values, const Convert& convert) {
  Json list = Json::array();
  for (const auto& value : values) list.push_back(convert(value));
  return list;
}

Json SpanToJson(const TimeSpan& span) { return Json::array({span.first, span.last}); }
TimeSpan SpanFromJson(const Json& json) { return {json.at(0).get<Time>(), json.at(1).get<Time>()}; }

Json StyleToJson(const TimeStyle& style) {
  return {{"unit", style.unit}, {"format", style.format}, {"numbers", style.numbers}};
}

TimeStyle StyleFromJson(const Json& json) {
  return {json.at("unit").get<Time>(), json.at("format").get<std::string>(),
          json.at("numbers").get<bool>()};
}

Json FieldToJson(const Field& field) {
  Json json = {{"name", field.name}, {"encoding", Name(field.encoding)}, {"width", field.width}};
  if (!field.categories.empty()) json["categories"] = field.categories;
  return json;
}

std::vector<Field> FieldsFromJson(const Path& path, const Json& list) {
  std::vector<Field> fields;
  for (const Json& json : list) {
    fields.push_back({.name = json.at("name").get<std::string>(),
                      .encoding = ParseName<ColumnEncoding>(path, json.at("encoding")),
                      .width = json.at("width").get<uint32_t>(),
                      .categories = json.value("categories", std::vector<std::string>())});
  }
  return fields;
}

Json NodeSegmentToJson(const NodeSegment& segment) {
  const IdMap& map = segment.ids;
  Json ids = {{"kind", Name(map.kind)}};
  if (map.kind == IdKind::kRow) {
    ids["first"] = map.first;
  } else {
    ids["longest"] = map.longest;
    ids["text_bytes"] = map.text.rows;
  }
  if (map.nodes.rows > 0) ids["ranked"] = true;
  return {{"count", segment.nodes.size()}, {"ids", ids}, {"changes", segment.changes.keys.rows}};
}

IdMap IdsFromJson(const Path& path, const Json& json, uint64_t count) {
  IdMap ids{.kind = ParseName<IdKind>(path, json.at("kind")), .count = count};
  if (ids.kind == IdKind::kRow) {
    json.at("first").get_to(ids.first);
  } else {
    json.at("longest").get_to(ids.longest);
    ids.text = {ElementType::kByte, json.at("text_bytes").get<uint64_t>(), 1};
    ids.offsets = {ElementType::kUint64, count + 1, 1};
  }
  if (json.value("ranked", false))
    ids.ordinals = ids.nodes = {UnsignedOf(IdBytesFor(count)), count, 1};
  return ids;
}

NodeSegment NodeSegmentFromJson(const Path& path, const Json& json, const NodeSet& set) {
  using enum ElementType;
  const auto count = json.at("count").get<uint64_t>();
  const uint32_t cells = CellsOf(set.fields);
  NodeSegment segment{.nodes = {set.count, set.count + count},
                      .ids = IdsFromJson(path, json.at("ids"), count)};
  if (cells > 0) segment.columns.emplace(column::kCells, Column{kUint32, count, cells});
  if (!set.time_column.empty()) segment.columns.emplace(column::kTimes, Column{kInt64, count, 1});
  if (const auto changes = json.at("changes").get<uint64_t>(); changes > 0)
    segment.changes = {.keys = {kInt64, changes, 2}, .cells = {kUint32, changes, cells}};
  return segment;
}

Json NodeSetToJson(const NodeSet& set) {
  Json json = {{"name", set.name},
               {"has_table", set.has_table},
               {"id_column", set.id_column},
               {"time_column", set.time_column},
               {"time_style", StyleToJson(set.time_style)},
               {"fields", ListOf(set.fields, FieldToJson)},
               {"segments", ListOf(set.segments, NodeSegmentToJson)}};
  if (!set.pairs_of.empty()) json["pairs_of"] = set.pairs_of;
  return json;
}

NodeSet NodeSetFromJson(const Path& path, const Json& json) {
  NodeSet set;
  json.at("name").get_to(set.name);
  json.at("has_table").get_to(set.has_table);
  json.at("id_column").get_to(set.id_column);
  set.pairs_of = json.value("pairs_of", "");
  json.at("time_column").get_to(set.time_column);
  set.time_style = StyleFromJson(json.at("time_style"));
  set.fields = FieldsFromJson(path, json.at("fields"));
  for (const Json& segment : json.at("segments")) {
    set.segments.push_back(NodeSegmentFromJson(path, segment, set));
    set.count = set.segments.back().nodes.end;
  }
  return set;
}

Json EdgeSegmentToJson(const EdgeSegment& segment) {
  ListLayout layout = segment.sparse() ? ListLayout::kSparse : ListLayout::kDense;
  if (segment.single()) layout = ListLayout::kSingle;
  Json json = {{"layout", Name(layout)},
               {"covers", Json::array({segment.covers.begin, segment.covers.end})},
               {"positions", segment.neighbours.rows},
               {"source_bytes", segment.neighbours.element_bytes()}};
  if (segment.sparse()) {
    json["lists"] = segment.destinations.rows;
    json["destination_bytes"] = segment.destinations.element_bytes();
  }
  if (segment.columns.contains(column::kTimes)) json["span"] = SpanToJson(segment.span);
  return json;
}

EdgeSegment EdgeSegmentFromJson(const Path& path, const Json& json, const EdgeSet& set) {
  using enum ElementType;
  const auto layout = ParseName<ListLayout>(path, json.at("layout"));
  const auto positions = json.at("positions").get<uint64_t>();
  EdgeSegment segment;
  json.at("covers").at(0).get_to(segment.covers.begin);
  json.at("covers").at(1).get_to(segment.covers.end);
  segment.neighbours = {UnsignedOf(json.at("source_bytes").get<uint32_t>()), positions, 1};
  uint64_t lists = segment.covers.size();
  if (layout == ListLayout::kSparse) {
    json.at("lists").get_to(lists);
    segment.destinations = {UnsignedOf(json.at("destination_bytes").get<uint32_t>()), lists, 1};
  }
  if (layout != ListLayout::kSingle) segment.offsets = {kUint64, lists + 1, 1};
  if (set.weighted) segment.columns.emplace(column::kWeights, Column{kF32, positions, 1});
  if (const uint32_t cells = CellsOf(set.fields); cells > 0)
    segment.columns.emplace(column::kCells, Column{kUint32, positions, cells});
  if (!set.timed) return segment;
  segment.span = SpanFromJson(json.at("span"));
  segment.columns.emplace(column::kTimes, Column{kInt64, positions, 1});
  if (!segment.single()) segment.fences = {kInt64, CeilDiv(positions, kTimesPerFence), 1};
  return segment;
}

Json EdgeSetToJson(const EdgeSet& set) {
  Json json = {{"name", set.name},
               {"src", set.src},
               {"dst", set.dst},
               {"key_column", set.key_column},
               {"time_column", set.time_column},
               {"time_style", StyleToJson(set.time_style)},
               {"undirected", set.undirected},
               {"weighted", set.weighted},
               {"timed", set.timed},
               {"fields", ListOf(set.fields, FieldToJson)},
               {"edges", set.degrees.edges},
               {"degrees", {{"max", set.degrees.max}, {"histogram", set.degrees.histogram}}},
               {"segments", ListOf(set.segments, EdgeSegmentToJson)}};
  if (!set.end_columns.empty()) json["end_columns"] = set.end_columns;
  return json;
}

EdgeSet EdgeSetFromJson(const Path& path, const Json& json, std::span<const NodeSet> nodes) {
  EdgeSet set;
  json.at("name").get_to(set.name);
  json.at("src").get_to(set.src);
  json.at("dst").get_to(set.dst);
  json.at("key_column").get_to(set.key_column);
  json.at("time_column").get_to(set.time_column);
  set.time_style = StyleFromJson(json.at("time_style"));
  json.at("undirected").get_to(set.undirected);
  if (const auto ends = json.find("end_columns"); ends != json.end())
    set.end_columns = {ends->at(0).get<std::string>(), ends->at(1).get<std::string>()};
  json.at("weighted").get_to(set.weighted);
  json.at("timed").get_to(set.timed);
  set.fields = FieldsFromJson(path, json.at("fields"));
  set.degrees.nodes = set.dst < nodes.size() ? nodes[set.dst].count : 0;
  json.at("edges").get_to(set.degrees.edges);
  json.at("degrees").at("max").get_to(set.degrees.max);
  json.at("degrees").at("histogram").get_to(set.degrees.histogram);
  for (const Json& segment : json.at("segments"))
    set.segments.push_back(EdgeSegmentFromJson(path, segment, set));
  return set;
}

Json TaskToJson(const TaskTable& task) {
  const TaskInfo& info = task.info;
  Json splits = Json::object();
  for (size_t i = 0; i < task.splits.size(); ++i) {
    splits[std::string(Name(static_cast<Split>(i)))] = {{"count", task.splits.at(i).rows},
                                                        {"span", SpanToJson(task.spans.at(i))}};
  }
  return {{"name", info.name},
          {"type", info.type},
          {"set", task.set},
          {"links", info.links},
          {"timed", info.timed},
          {"time_style", StyleToJson(task.time_style)},
          {"kind", Name(info.label_kind)},
          {"classes", info.classes},
          {"labels", task.labels},
          {"splits", splits}};
}

TaskTable TaskFromJson(const Path& path, const Json& json) {
  TaskTable task;
  TaskInfo& info = task.info;
  json.at("name").get_to(info.name);
  json.at("type").get_to(info.type);
  json.at("set").get_to(task.set);
  json.at("links").get_to(info.links);
  json.at("timed").get_to(info.timed);
  task.time_style = StyleFromJson(json.at("time_style"));
  info.label_kind = ParseName<LabelKind>(path, json.at("kind"));
  json.at("classes").get_to(info.classes);
  json.at("labels").get_to(task.labels);
  const std::array counts = {&info.train, &info.valid, &info.test};
  for (size_t i = 0; i < task.splits.size(); ++i) {
    const Json& split = json.at("splits").at(std::string(Name(static_cast<Split>(i))));
    split.at("count").get_to(*counts.at(i));
    task.splits.at(i) = {ElementType::kByte, *counts.at(i),
                         static_cast<uint32_t>(task.example_bytes())};
    task.spans.at(i) = SpanFromJson(split.at("span"));
  }
  return task;
}

}  // namespace

Json SetsToJson(const TypedSets& sets) {
  return {{"latest_time", sets.latest_time},
          {"node_sets", ListOf(sets.nodes, NodeSetToJson)},
          {"edge_sets", ListOf(sets.edges, EdgeSetToJson)},
          {"tasks", ListOf(sets.tasks, TaskToJson)}};
}

TypedSets SetsFromJson(const Path& path, const Json& json) {
  TypedSets sets;
  json.at("latest_time").get_to(sets.latest_time);
  for (const Json& set : json.at("node_sets")) sets.nodes.push_back(NodeSetFromJson(path, set));
  for (const Json& set : json.at("edge_sets"))
    sets.edges.push_back(EdgeSetFromJson(path, set, sets.nodes));
  for (const Json& task : json.at("tasks")) sets.tasks.push_back(TaskFromJson(path, task));
  for (TaskTable& task : sets.tasks) {
    if (!task.info.links && task.set < sets.nodes.size())
      task.info.pairs_of = sets.nodes[task.set].pairs_of;
  }
  return sets;
}

}  // namespace sluice
