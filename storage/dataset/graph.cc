#include "storage/dataset/graph.h"

#include <algorithm>
#include <utility>

#include "storage/base/fail.h"
#include "storage/dataset/typed_manifest.h"

namespace sluice {
namespace {

const Column& FindColumn(const ColumnMap& columns, std::string_view name) {
  static const Column absent;
  const auto found = columns.find(name);
  return found == columns.end() ? absent : found->second;
}

void RequirePortion(const Path& folder, Portion portion, Portion enough) {
  if (portion == Portion::kWhole || portion == enough) return;
  Fail(ErrorKind::kInput, "{}: holds {}", folder.string(),
       portion == Portion::kGraph
           ? "no features; give `train` its --feature-servers or --batch-servers, also on a "
             "resume, or name the whole data set (for `predict`, with --dataset)"
           : "only a shard of the features, so it is for `serve --role features`; give this "
             "command the whole data set");
}

}  // namespace

const Column& NodeSegment::operator[](std::string_view column) const {
  return FindColumn(columns, column);
}

const Column& EdgeSegment::operator[](std::string_view column) const {
  return FindColumn(columns, column);
}

template <typename Self, typename Visit>
void Graph::VisitColumns(Self& graph, const Visit& visit) {
  for (auto& nodes : graph.node_sets_) {
    for (auto& segment : nodes.segments) {
      for (auto& [name, values] : segment.columns) visit(name, values);
      visit(column::kIds, segment.ids.text);
      visit(column::kIdOffsets, segment.ids.offsets);
      visit(column::kOrdinals, segment.ids.ordinals);
      visit(column::kNodesInIdOrder, segment.ids.nodes);
      visit("change-keys", segment.changes.keys);
      visit("change-cells", segment.changes.cells);
    }
    for (const Split split : {Split::kTrain, Split::kValid, Split::kTest})
      visit(Name(split), nodes.splits.at(static_cast<size_t>(split)));
    visit(column::kPartOffsets, nodes.parts.offsets);
    visit(column::kHaloOffsets, nodes.parts.halo_offsets);
    visit(column::kHalo, nodes.parts.halo);
    visit(column::kHaloFeatures, nodes.parts.halo_features);
  }
  for (auto& edges : graph.edge_sets_) {
    for (auto& segment : edges.segments) {
      for (auto& [name, values] : segment.columns) visit(name, values);
      visit("destinations", segment.destinations);
      visit(column::kOffsets, segment.offsets);
      visit(column::kNeighbours, segment.neighbours);
      visit("fences", segment.fences);
    }
    visit(column::kValidTriples, edges.valid_triples);
    visit(column::kTestTriples, edges.test_triples);
  }
  for (auto& task : graph.tasks_) {
    for (auto& examples : task.splits) visit("examples", examples);
  }
  visit(column::kSchema, graph.schema_);
}

Graph::Graph(const Resources& resources, const Path& folder, Portion enough)
    : folder_(folder),
      manifest_(std::make_shared<Manifest>(ReadManifest(resources.fs, folder))),
      info_(manifest_->info),
      node_sets_{{.name = "node",
                  .count = info_.nodes,
                  .segments = {{.nodes = {0, info_.nodes}, .ids = IdMapShape(*manifest_)}}}},
      edge_sets_{{.name = "edge",
                  .degrees = DegreesOf(*manifest_),
                  .segments = {{.covers = {0, info_.nodes}}}}} {
  if (typed()) {
    TypedSets sets = OpenSets(resources, folder, *manifest_);
    node_sets_ = std::move(sets.nodes);
    edge_sets_ = std::move(sets.edges);
    tasks_ = std::move(sets.tasks);
    latest_time_ = sets.latest_time;
    return;
  }
  RequirePortion(folder, info_.portion, enough);
  const ColumnMap shapes = ColumnShapes(*manifest_);
  for (const std::string_view name : {column::kFeatures, column::kLabels})
    if (shapes.contains(name)) node_sets_[0].segments[0].columns.emplace(name, Column());
  for (const std::string_view name : {column::kWeights, column::kRelations})
    if (shapes.contains(name)) edge_sets_[0].segments[0].columns.emplace(name, Column());
  VisitColumns(*this, [&](std::string_view name, Column& values) {
    values = FindColumn(shapes, name);
    if (manifest_->columns.contains(name))
      values.stored = OpenColumn(resources, folder, *manifest_, name);
  });
}

Graph::Graph(Path folder, DatasetInfo info, std::vector<NodeSet> nodes, std::vector<EdgeSet> edges,
             std::vector<TaskTable> tasks, Time latest_time)
    : folder_(std::move(folder)),
      manifest_(std::make_shared<Manifest>()),
      info_(std::move(info)),
      node_sets_(std::move(nodes)),
      edge_sets_(std::move(edges)),
      tasks_(std::move(tasks)),
      latest_time_(latest_time) {
  CountTypes(node_sets_, edge_sets_, tasks_, info_);
}

void Graph::ForEachColumn(const ColumnVisitor& visit) const {
  VisitColumns(*this, [&](std::string_view name, const Column& values) {
    if (values.readable()) visit(name, values);
  });
}

const Column& Graph::column(std::string_view name) const {
  const Column* found = nullptr;
  ForEachColumn([&](std::string_view one, const Column& values) {
    if (one == name) found = &values;
  });
  if (found == nullptr) Fail(ErrorKind::kInput, "{}: has no {}", folder_.string(), name);
  return *found;
}

uint64_t Graph::largest_column_bytes() const {
  uint64_t largest = 0;
  // A shard has only some rows of the features, and other portions none.
  VisitColumns(*this, [&](std::string_view name, const Column& values) {
    const bool elsewhere = info_.portion != Portion::kWhole && !manifest_->columns.contains(name);
    if (values.readable() || !elsewhere)
      largest = std::max(largest, values.readable() ? values.file().bytes() : values.bytes());
  });
  return largest;
}

uint64_t Graph::TopologyCost(const std::function<uint64_t(uint64_t)>& cost) const {
  uint64_t total = 0;
  ForEachColumn([&](std::string_view name, const Column& values) {
    if (name != column::kFeatures && name != column::kHaloFeatures) total += cost(values.bytes());
  });
  return total;
}

Graph Graph::WithNodeColumn(std::string_view name, Column values) const {
  Graph variant = WithoutNodeColumn(name);
  if (name == column::kFeatures) {
    variant.info_.feature_dim = values.width;
    variant.info_.feature_type = values.float_type();
  }
  variant.node_sets_[0].segments[0].columns.emplace(name, std::move(values));
  return variant;
}

Graph Graph::WithoutNodeColumn(std::string_view name) const {
  Graph variant = *this;
  variant.node_sets_[0].segments[0].columns.erase(std::string(name));
  if (name == column::kLabels) variant.info_.label_kind = LabelKind::kNone;
  if (name == column::kFeatures) {
    variant.info_.feature_dim = 0;
    variant.info_.halo_rows = false;
    variant.node_sets_[0].parts.halo_features = {};
  }
  return variant;
}

Graph Graph::WithEdges(Degrees degrees, BlockFiles files) const {
  Graph variant = *this;
  EdgeSet& edges = variant.edge_sets_[0];
  variant.info_.edges = degrees.edges;
  variant.info_.max_degree = degrees.max;
  edges.degrees = std::move(degrees);
  std::erase_if(edges.segments[0].columns,
                [&](const auto& named) { return !files.contains(named.first); });
  VisitColumns(variant, [&](std::string_view name, Column& values) {
    const auto found = files.find(std::string(name));
    if (found == files.end()) return;
    values.rows = found->second->bytes() / values.row_bytes();
    values.stored = std::move(found->second);
  });
  return variant;
}

std::array<EdgeSetId, 2> Graph::EndsOfPairs(NodeSetId pairs) const {
  std::array<EdgeSetId, 2> ends{};
  for (size_t end = 0; const char* suffix : {".src", ".dst"}) {
    const auto found = std::ranges::find(edge_sets_, nodes(pairs).name + suffix, &EdgeSet::name);
    if (found == edge_sets_.end() || found->dst != pairs || found->key_column.empty()) {
      Fail(ErrorKind::kDamaged, "{}: is damaged: the pairs of {} lack an end; import it again",
           folder_.string(), nodes(pairs).name);
    }
    ends.at(end++) = found - edge_sets_.begin();
  }
  return ends;
}

void RefuseTyped(const Graph& graph, std::string_view what) {
  if (!graph.typed()) return;
  Fail(ErrorKind::kUsage,
       "{}: was imported from a schema, and {} does not take a data set with types",
       graph.folder().string(), what);
}

DatasetInfo ReadDatasetInfo(FileSystem& fs, const Path& folder) {
  return ReadManifest(fs, folder).info;
}

bool HoldsDataset(FileSystem& fs, const Path& folder, std::string_view digest) {
  return fs.KindOf(folder / kManifestName) == PathKind::kFile &&
         ReadDatasetInfo(fs, folder).digest == digest;
}

}  // namespace sluice
