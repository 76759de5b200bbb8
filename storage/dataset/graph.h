// A data set as every job sees it: named sets of nodes and of edges, each with named columns.
//
// Three nodes with four edges, 1->0, 2->0, 0->1 and 1->2, are stored by destination:
//
//   nodes().count            3          features()   3 rows, as wide as the user's
//   adjacency().offsets      0 2 3 4    node 0 has the edges at positions 0 and 1, and so on
//   adjacency().neighbours   1 2 0 1    the source of the edge at each position
//   weights()                4 rows, one for the edge at each position
//
// That is a graph of one type, which has one set of each kind. A *typed* graph has a node set for
// each table, an edge set for each foreign key or table of edges, and tasks. A set is a list of
// *segments*: an import writes the first, and an append adds one and leaves the others as they are.
//
// A Graph never changes. A job that wants other features, or fewer edges, makes a variant, which
// shares the files of all the columns that stay.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/dataset.h"
#include "storage/base/arithmetic.h"
#include "storage/dataset/column.h"
#include "storage/dataset/field.h"
#include "storage/dataset/task_table.h"
#include "storage/resources.h"

namespace sluice {

struct LinkView;
struct Manifest;

using NodeSetId = uint32_t;  // An index into Graph::node_sets().
using EdgeSetId = uint32_t;  // An index into Graph::edge_sets().

// The class of a node that has none.
inline constexpr int32_t kUnlabelled = -1;

constexpr uint64_t SplitSize(const DatasetInfo& info, Split split) {
  if (split == Split::kTrain) return info.train;
  return split == Split::kValid ? info.valid : info.test;
}

// The bytes that hold one node's label.
constexpr uint64_t LabelBytes(const DatasetInfo& info) {
  return LabelBytes(info.label_kind, info.classes);
}

// The users' ids of a node set. An id's *ordinal* is its place among all the ids, in IdLess order.
// As imported, node i has ordinal i; partitioning renumbers the nodes and keeps the ordinals.
struct IdMap {
  IdKind kind = IdKind::kRow;
  uint64_t count = 0;
  uint64_t first = 0;    // With IdKind::kRow, ordinal i has the id first + i.
  uint32_t longest = 0;  // With the other kinds, the bytes of the longest id.
  Column text;           // With the other kinds, all the ids one after another.
  Column offsets;        // Where each id starts in `text`.
  Column ordinals;       // In a partitioned graph, the ordinal of each node.
  Column nodes;          // In a partitioned graph, the node of each ordinal.
};

// The parts of a partitioned node set. Read them through StoredParts.
struct PartColumns {
  Column offsets;        // The first node of each part, and then the number of nodes.
  Column halo_offsets;   // Where each part's halo starts in `halo`.
  Column halo;           // Each part's halo, ascending.
  Column halo_features;  // If stored, a copy of the features of each entry of `halo`.
};

// Later versions of nodes' cells. A node's cells at a time are those of its last change that was
// known by then, in the last segment that has one, and otherwise those that it came with.
struct Changes {
  Column keys;   // A TimedNode for each change, ascending: the node, and when it became known.
  Column cells;  // The node's cells from then on.
};

// The nodes that an import or an append added, which are numbered in the order of their ids.
struct NodeSegment {
  // The column of that name, or one of width 0.
  const Column& operator[](std::string_view column) const;

  Range nodes;        // Row i of each column, and of `ids`, is node nodes.begin + i.
  ColumnMap columns;  // In a typed graph: kCells if there are fields, and kTimes if it is timed.
  IdMap ids;
  Changes changes;  // Changes to the nodes of this segment or of earlier ones.
};

struct NodeSet {
  std::string name;
  uint64_t count = 0;
  std::vector<NodeSegment> segments;  // At least one. Their nodes follow one another.

  // These two are for a graph of one type.
  std::array<Column, 3> splits;  // The nodes of each Split, ascending.
  PartColumns parts;

  // The rest are for a typed graph.
  std::vector<Field> fields;
  bool has_table = false;   // False if its nodes are only the ids that other tables name.
  std::string id_column;    // Empty if its rows have no ids, and are known by their numbers.
  std::string time_column;  // Empty if its nodes have always been known.
  TimeStyle time_style;
  // If set, its nodes are the rows of that edge set, for a task that labels them. Two single sets
  // lead to them, from their sources and from their destinations. See Graph::EndsOfPairs.
  std::string pairs_of;
};

// The in-degrees of an edge set. They let a plan bound a batch without reading the graph.
struct Degrees {
  uint64_t nodes = 0;  // The nodes that an edge may lead to.
  uint64_t edges = 0;
  uint64_t max = 0;
  // Entry i counts the nodes whose in-degree has i bits: 0, 1, 2 to 3, 4 to 7, and so on.
  std::vector<uint64_t> histogram;
};

// Edges in compressed sparse columns. An edge's *position* is its row in `neighbours` and in each
// of `columns`. The lists are found in one of three ways:
//
//   dense    list i is that of node covers.begin + i, from offsets[i] to offsets[i + 1]
//   sparse   list i is that of node destinations[i]
//   single   there are no offsets. Position i is the only edge into node covers.begin + i, and a
//            neighbour whose bits are all set stands for no edge. Foreign keys are stored so.
struct EdgeSegment {
  // The column of that name, or one of width 0.
  const Column& operator[](std::string_view column) const;
  bool sparse() const { return destinations.width > 0; }
  bool single() const { return offsets.width == 0; }

  Range covers;         // No node outside this range has edges here.
  Column destinations;  // If sparse, the nodes that have edges here, ascending.
  Column offsets;       // The position of each list's first edge, and then the edge count.
  // The source of each edge. A list ascends by time, then by the append that brought the edge, and
  // then by source.
  Column neighbours;
  ColumnMap columns;  // In a typed graph: kTimes, kWeights and kCells, if the set has them.
  // In a timed set that is not single: the time at every kTimesPerFence-th position. With it, a
  // search of any list reads one block of its times.
  Column fences;
  TimeSpan span;  // In a timed set: the times of these edges.
};

inline constexpr uint64_t kTimesPerFence = kBlockBytes / sizeof(Time);

// A node's edges are its lists in all the segments, one after another. In a timed set their times
// never descend, so those that were known at any time are a prefix.
struct EdgeSet {
  std::string name;
  NodeSetId src = 0;
  NodeSetId dst = 0;
  Degrees degrees;  // After an append the histogram is empty, and `max` is only an upper bound.
  std::vector<EdgeSegment> segments;  // A typed set that has no edges has none.

  // For a graph of one type: links that import held out, which are not among the edges. A row is
  // src, relation and dst.
  Column valid_triples;
  Column test_triples;

  // The rest are for a typed graph.
  std::vector<Field> fields;
  bool weighted = false;
  // Whether edges have times. An edge's time is the later of its own and its source's. It is known
  // from then on, as soon as its destination is.
  bool timed = false;
  // If the set leads from the rows that a foreign key names to the rows that hold it: that key's
  // column. Every segment is then single.
  std::string key_column;
  // The rest describe a table of edges, so that later files are read as the import read its rows.
  std::string time_column;
  TimeStyle time_style;
  bool undirected = false;
  std::vector<std::string> end_columns;  // The headers of its src and dst, if the import kept them.
};

// A Graph is thread-safe. It must not outlive the budget that it was opened with.
class Graph {
 public:
  using ColumnVisitor = std::function<void(std::string_view name, const Column&)>;

  // Opens the published data set in `folder`. Throws kInput unless that is whole, or is the portion
  // that is `enough`.
  Graph(const Resources& resources, const Path& folder, Portion enough = Portion::kWhole);
  // A typed graph of these sets, whose columns are open. It works out `info`'s counts.
  Graph(Path folder, DatasetInfo info, std::vector<NodeSet> nodes, std::vector<EdgeSet> edges,
        std::vector<TaskTable> tasks, Time latest_time);
  Graph(const Graph&) = default;
  Graph(Graph&&) = default;
  Graph& operator=(const Graph&) = delete;
  Graph& operator=(Graph&&) = delete;

  const Path& folder() const { return folder_; }
  // The counts of this variant. The digest and the bytes are those of the folder.
  const DatasetInfo& info() const { return info_; }
  // What the folder holds, whatever the variant. It is for the jobs that copy or check a folder.
  const Manifest& manifest() const { return *manifest_; }

  std::span<const NodeSet> node_sets() const { return node_sets_; }
  std::span<const EdgeSet> edge_sets() const { return edge_sets_; }
  const NodeSet& nodes(NodeSetId set = 0) const { return node_sets_.at(set); }
  const EdgeSet& edges(EdgeSetId set = 0) const { return edge_sets_.at(set); }

  // The next three are for a typed graph. Its sets and tasks are each in the order of their names.
  bool typed() const { return info_.typed; }
  std::span<const TaskTable> tasks() const { return tasks_; }
  Time latest_time() const { return latest_time_; }  // Of any node or edge, or kAlways.

  // For a set with NodeSet::pairs_of: the edge sets from its nodes' sources and destinations.
  std::array<EdgeSetId, 2> EndsOfPairs(NodeSetId pairs) const;

  // The members from here to id_bytes are for a graph of one type.
  const IdMap& ids() const { return nodes().segments.front().ids; }
  const EdgeSegment& adjacency() const { return edges().segments.front(); }
  const Column& node_column(std::string_view name) const { return nodes().segments.front()[name]; }
  const Column& features() const { return node_column(column::kFeatures); }
  const Column& labels() const { return node_column(column::kLabels); }
  const Column& split(Split split) const { return nodes().splits.at(static_cast<size_t>(split)); }
  const Column& weights() const { return adjacency()[column::kWeights]; }
  const Column& relations() const { return adjacency()[column::kRelations]; }
  const Column& schema() const { return schema_; }  // Read it with ReadSchema.
  // The width, 4 or 8, of a node's number in any column.
  uint32_t id_bytes() const { return adjacency().neighbours.element_bytes(); }

  // Visits every readable column.
  void ForEachColumn(const ColumnVisitor& visit) const;
  // The readable column of that name, which must exist.
  const Column& column(std::string_view name) const;
  uint64_t largest_column_bytes() const;
  // The sum of cost(bytes) over the columns that sampling may read: all but the features.
  uint64_t TopologyCost(const std::function<uint64_t(uint64_t)>& cost = std::identity()) const;

  // A variant in which `values`, with a row for each node, is the column of that name.
  [[nodiscard]] Graph WithNodeColumn(std::string_view name, Column values) const;
  [[nodiscard]] Graph WithoutNodeColumn(std::string_view name) const;
  // A variant with other edges among the same nodes.
  [[nodiscard]] Graph WithEdges(Degrees degrees, BlockFiles files) const;

  // A graph of one type for a link task of this typed graph: see link_view.h.
  [[nodiscard]] Graph ViewOfLinks(const TaskTable& task) const;
  // What such a graph, or a variant of one, was made from. Null for any other graph.
  const LinkView* link_view() const { return link_view_.get(); }

 private:
  template <typename Self, typename Visit>
  static void VisitColumns(Self& graph, const Visit& visit);

  Path folder_;
  std::shared_ptr<const Manifest> manifest_;
  DatasetInfo info_;
  std::vector<NodeSet> node_sets_;
  std::vector<EdgeSet> edge_sets_;
  std::vector<TaskTable> tasks_;
  Time latest_time_ = kAlways;
  Column schema_;
  std::shared_ptr<const LinkView> link_view_;
};

// Throws kUsage if `graph` is typed: "<what> does not take a data set with types".
void RefuseTyped(const Graph& graph, std::string_view what);

// The counts of the data set in `folder`, without opening its columns.
DatasetInfo ReadDatasetInfo(FileSystem& fs, const Path& folder);

// Whether `folder` holds a data set, or a portion of one, that has this digest.
bool HoldsDataset(FileSystem& fs, const Path& folder, std::string_view digest);

}  // namespace sluice
