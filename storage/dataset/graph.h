// A data set as every job sees it: named sets of nodes and of edges, each with named columns.
//
// Three nodes with four edges, 1->0, 2->0, 0->1 and 1->2, are stored by destination:
//
//   nodes().count        3            features()   3 rows, as wide as the user's
//   edges().offsets      0 2 3 4      node 0 has the edges at positions 0 and 1, and so on
//   edges().neighbours   1 2 0 1      the source of the edge at each position
//   weights()            4 rows, one for the edge at each position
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
#include "storage/resources.h"

namespace sluice {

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
  if (info.label_kind == LabelKind::kMultiLabel) return CeilDiv(info.classes, 8);
  return info.label_kind == LabelKind::kReal ? info.classes * sizeof(float) : sizeof(int32_t);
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

struct NodeSet {
  // The column of that name, or one of width 0.
  const Column& operator[](std::string_view column) const;

  std::string name;
  uint64_t count = 0;
  ColumnMap columns;
  IdMap ids;
  std::array<Column, 3> splits;  // The nodes of each Split, ascending.
  PartColumns parts;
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
// of `columns`.
struct EdgeSet {
  // The column of that name, or one of width 0.
  const Column& operator[](std::string_view column) const;

  std::string name;
  NodeSetId src = 0;
  NodeSetId dst = 0;
  Degrees degrees;
  Column offsets;     // The position of each destination's first edge, and then the edge count.
  Column neighbours;  // The source of each edge. Those of one destination ascend.
  ColumnMap columns;
  // Links that import held out, which are not among the edges. A row is src, relation and dst.
  Column valid_triples;
  Column test_triples;
};

// A Graph is thread-safe. It must not outlive the budget that it was opened with.
class Graph {
 public:
  using ColumnVisitor = std::function<void(std::string_view name, const Column&)>;

  // Opens the published data set in `folder`. Throws kInput unless that is whole, or is the portion
  // that is `enough`.
  Graph(const Resources& resources, const Path& folder, Portion enough = Portion::kWhole);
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
  // A data set of format 1 has one set of each kind, with the id 0.
  const NodeSet& nodes(NodeSetId set = 0) const { return node_sets_.at(set); }
  const EdgeSet& edges(EdgeSetId set = 0) const { return edge_sets_.at(set); }

  const Column& features() const { return nodes()[column::kFeatures]; }
  const Column& labels() const { return nodes()[column::kLabels]; }
  const Column& split(Split split) const { return nodes().splits.at(static_cast<size_t>(split)); }
  const Column& weights() const { return edges()[column::kWeights]; }
  const Column& relations() const { return edges()[column::kRelations]; }
  const Column& schema() const { return schema_; }  // Read it with ReadSchema.
  // The width, 4 or 8, of a node's number in any column.
  uint32_t id_bytes() const { return edges().neighbours.element_bytes(); }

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

 private:
  template <typename Self, typename Visit>
  static void VisitColumns(Self& graph, const Visit& visit);

  Path folder_;
  std::shared_ptr<const Manifest> manifest_;
  DatasetInfo info_;
  std::vector<NodeSet> node_sets_;
  std::vector<EdgeSet> edge_sets_;
  Column schema_;
};

// The counts of the data set in `folder`, without opening its columns.
DatasetInfo ReadDatasetInfo(FileSystem& fs, const Path& folder);

// Whether `folder` holds a data set, or a portion of one, that has this digest.
bool HoldsDataset(FileSystem& fs, const Path& folder, std::string_view digest);

}  // namespace sluice
