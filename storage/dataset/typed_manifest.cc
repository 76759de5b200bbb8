#include "storage/dataset/typed_manifest.h"

#include <algorithm>
#include <numeric>

#include "storage/base/limits.h"
#include "storage/base/machine.h"
#include "storage/format/checksum.h"

namespace sluice {
namespace {

// The files that a job opens beside those of its data set.
constexpr uint64_t kOtherOpenFiles = 64;
// The most bytes in a column. It keeps the product of two counts from overflowing.
constexpr uint64_t kMaxColumnBytes = uint64_t{1} << 62;

template <typename Sets, typename NameOf>
bool NamesAscend(const Sets& sets, const NameOf& name) {
  return std::ranges::adjacent_find(sets, std::greater_equal(), name) == sets.end();
}

bool FieldsAreSound(std::span<const Field> fields) {
  uint64_t cells = 0;
  for (const Field& field : fields) {
    const uint32_t width = field.encoding == ColumnEncoding::kText ? kTextCells : 1;
    if (field.encoding == ColumnEncoding::kVector ? field.width == 0 : field.width != width)
      return false;
    cells += field.width;
  }
  return cells <= kMaxFeatureColumns;
}

bool NodeSetIsSound(const NodeSet& set) {
  const auto sound = [&](const NodeSegment& segment) {
    const IdMap& ids = segment.ids;
    const bool counted = ids.kind == IdKind::kRow;
    return segment.nodes.size() < kMaxNodes && ids.longest <= kMaxIdBytes &&
           (counted ? ids.first <= UINT64_MAX - ids.count
                    : ids.count > 0 && ids.text.rows >= ids.count) &&
           (segment.changes.keys.rows == 0 || !set.fields.empty());
  };
  return !set.segments.empty() && set.count < kMaxNodes && set.time_style.unit >= 0 &&
         FieldsAreSound(set.fields) && std::ranges::all_of(set.segments, sound);
}

bool EdgeSetIsSound(const EdgeSet& set, std::span<const NodeSet> nodes) {
  if (set.src >= nodes.size() || set.dst >= nodes.size() || set.time_style.unit < 0 ||
      !FieldsAreSound(set.fields))
    return false;
  const bool single = !set.key_column.empty();
  uint64_t positions = 0;
  NodeId covered = 0;
  for (const EdgeSegment& segment : set.segments) {
    const Range covers = segment.covers;
    const uint64_t rows = segment.neighbours.rows;
    if (covers.begin >= covers.end || covers.end > nodes[set.dst].count || rows == 0 ||
        rows > kMaxEdges || segment.single() != single ||
        (set.timed && segment.span.first > segment.span.last) ||
        (single && (rows != covers.size() || covers.begin < covered)) ||
        (segment.sparse() && segment.destinations.rows - 1 >= covers.size())) {
      return false;
    }
    positions += rows;
    covered = covers.end;
  }
  const Degrees& degrees = set.degrees;
  const std::vector<uint64_t>& histogram = degrees.histogram;
  return positions <= kMaxEdges &&
         (single ? degrees.edges <= positions : degrees.edges == positions) &&
         degrees.max <= degrees.edges && (degrees.max > 0 || positions == 0) &&
         histogram.size() < 64 &&
         (histogram.empty() || std::reduce(histogram.begin(), histogram.end()) == degrees.nodes);
}

bool TaskIsSound(const TaskTable& task, const TypedSets& sets) {
  const TaskInfo& info = task.info;
  if (info.classes > kMaxClasses || task.time_style.unit < 0) return false;
  if (info.links) return task.set < sets.edges.size() && sets.edges[task.set].name == info.type;
  return task.set < sets.nodes.size() && sets.nodes[task.set].name == info.type &&
         info.label_kind != LabelKind::kNone &&
         (task.labels.empty() || task.labels.size() == info.classes);
}

}  // namespace

void ForEachFile(TypedSets& sets,
                 const std::function<void(const std::string& name, Column& values)>& visit) {
  std::string prefix;
  const auto file = [&](std::string_view name, Column& values) {
    if (values.rows > 0 && values.width > 0) visit(prefix + std::string(name), values);
  };
  for (size_t set = 0; set < sets.nodes.size(); ++set) {
    for (size_t i = 0; NodeSegment& segment : sets.nodes[set].segments) {
      prefix = fmt::format("nodes-{}-{}-", set, i++);
      for (auto& [name, values] : segment.columns) file(name, values);
      file(column::kIds, segment.ids.text);
      file(column::kIdOffsets, segment.ids.offsets);
      file(column::kOrdinals, segment.ids.ordinals);
      file(column::kNodesInIdOrder, segment.ids.nodes);
      file("change-keys", segment.changes.keys);
      file("change-cells", segment.changes.cells);
    }
  }
  for (size_t set = 0; set < sets.edges.size(); ++set) {
    for (size_t i = 0; EdgeSegment& segment : sets.edges[set].segments) {
      prefix = fmt::format("edges-{}-{}-", set, i++);
      for (auto& [name, values] : segment.columns) file(name, values);
      file("destinations", segment.destinations);
      file(column::kOffsets, segment.offsets);
      file(column::kNeighbours, segment.neighbours);
      file("fences", segment.fences);
    }
  }
  for (size_t task = 0; task < sets.tasks.size(); ++task) {
    prefix = fmt::format("task-{}-", task);
    for (int i = 0; Column& examples : sets.tasks[task].splits)
      file(Name(static_cast<Split>(i++)), examples);
  }
}

void CountTypes(std::span<const NodeSet> nodes, std::span<const EdgeSet> edges,
                std::span<const TaskTable> tasks, DatasetInfo& info) {
  info.typed = true;
  info.nodes = info.edges = info.max_degree = 0;
  info.tasks.clear();
  for (const NodeSet& set : nodes) info.nodes += info.node_types[set.name] = set.count;
  for (const EdgeSet& set : edges) {
    info.edges += info.edge_types[set.name] = set.degrees.edges;
    info.max_degree = std::max(info.max_degree, set.degrees.max);
  }
  for (const TaskTable& task : tasks) info.tasks.push_back(task.info);
}

Json TypedManifestToJson(const Manifest& manifest) {
  Json json = {{"appends", manifest.info.appends}};
  json.update(SetsToJson(manifest.sets));
  Json& files = json["files"] = Json::object();
  for (const auto& [name, record] : manifest.columns)
    files[name] = {{"bytes", record.bytes}, {"digest", record.digest}};
  return json;
}

Manifest TypedManifestFromJson(const Path& path, const Json& json) {
  Manifest manifest;
  DatasetInfo& info = manifest.info;
  json.at("version").get_to(info.format_version);
  json.at("appends").get_to(info.appends);
  manifest.sets = SetsFromJson(path, json);
  CountTypes(manifest.sets.nodes, manifest.sets.edges, manifest.sets.tasks, info);
  for (const auto& [name, record] : json.at("files").items()) {
    manifest.columns[name] = {.bytes = record.at("bytes").get<uint64_t>(),
                              .digest = record.at("digest").get<std::string>()};
  }
  // The digest leaves out the count of appends, which is no part of the contents.
  uint64_t hash = 0;
  for (const char* key : {"latest_time", "node_sets", "edge_sets", "tasks", "files"})
    hash = Hash(BytesOf(json.at(key).dump()), hash);
  info.digest = HexDigest(hash);
  return manifest;
}

bool IsConsistentTyped(const Manifest& manifest) {
  TypedSets sets = manifest.sets;
  size_t files = 0;
  bool sized = true;
  ForEachFile(sets, [&](const std::string& name, const Column& values) {
    const auto file = manifest.columns.find(name);
    sized = sized && file != manifest.columns.end() &&
            values.rows <= kMaxColumnBytes / values.row_bytes() &&
            file->second.bytes == values.bytes();
    ++files;
  });
  const auto edges_sound = [&](const EdgeSet& set) { return EdgeSetIsSound(set, sets.nodes); };
  const auto task_sound = [&](const TaskTable& task) { return TaskIsSound(task, sets); };
  return sized && files == manifest.columns.size() && !sets.nodes.empty() &&
         NamesAscend(sets.nodes, &NodeSet::name) && NamesAscend(sets.edges, &EdgeSet::name) &&
         NamesAscend(sets.tasks, [](const TaskTable& task) { return task.info.name; }) &&
         std::ranges::all_of(sets.nodes, NodeSetIsSound) &&
         std::ranges::all_of(sets.edges, edges_sound) &&
         std::ranges::all_of(sets.tasks, task_sound);
}

TypedSets OpenSets(const Resources& resources, const Path& folder, const Manifest& manifest) {
  const uint64_t files = 2 * manifest.columns.size();
  if (const uint64_t spare = SpareOpenFiles(); files + kOtherOpenFiles > spare) {
    Fail(ErrorKind::kUsage,
         "{}: has {} files to keep open, but this process may open only {} more; raise the limit "
         "with `ulimit -n {}`",
         folder.string(), files, spare,
         RoundUp(MostOpenFiles() - spare + (2 * files) + 1024, 1024));
  }
  TypedSets sets = manifest.sets;
  ForEachFile(sets, [&](const std::string& name, Column& values) {
    values.stored = OpenColumn(resources, folder, manifest, name);
  });
  return sets;
}

}  // namespace sluice
