// Scores queries against nodes whose vectors are on disk.
#pragma once

#include <functional>
#include <span>

#include "engine/device/device.h"
#include "engine/link/end_keys.h"
#include "engine/nn/link_shape.h"
#include "storage/ids/sides.h"
#include "storage/scan/scanner.h"

namespace sluice {

struct LinkModel {
  const BlockFile& vectors;  // A row of shape.dim floats for each node.
  LinkShape shape;
  std::span<const float> relations;
  bool cosine = false;           // Whether vectors are scaled to length 1 first.
  const Sides* sides = nullptr;  // The graph's two sides. Null unless it is bipartite.
  // Whether the vectors are those of CountPopularity. A node's score is then its own count, whoever
  // asks.
  bool popularity = false;
};

// Which node does `anchor` link to by this relation? See LinkShape::RelationRow.
struct Query {
  NodeId anchor;
  uint32_t relation_row;
  Side side = Side::kDst;  // In a bipartite graph, the side that the answer is on.
};

// Scores nodes as answers to queries. Score and ScoreAll give a node the same score.
class LinkScorer {
 public:
  // A Visitor gets a row for each query, with the scores of `nodes`.
  using Visitor = std::function<void(Range nodes, ConstRows scores)>;

  // What to do about nodes whose vector is zero. Hiding them gives NaN to such a node, and to every
  // node for such an anchor.
  enum class Untrained { kScore, kHide };

  static size_t MostQueries(const LinkShape& shape);
  static uint64_t HostFootprint(const LinkShape& shape, uint64_t nodes, IoBackend io);
  static uint64_t DeviceFootprint(const Device& device, const LinkShape& shape);

  // `most_queries` is the most that one call of Ask takes.
  LinkScorer(const Resources& resources, Device& device, const LinkModel& model,
             size_t most_queries);

  size_t most_queries() const { return most_; }

  // Sets the queries that the calls below answer. `queries` must outlive those calls.
  void Ask(std::span<const Query> queries);

  // How many of the queries' anchors have a vector that is zero.
  size_t untrained_anchors() const { return untrained_queries_.size(); }

  // Returns the score of answers[i] for query i.
  std::span<const float> Score(std::span<const NodeId> answers);

  // Scores every node for each query, in node order. Nodes that `known` links to a query's anchor
  // get NaN, as does the anchor itself where edges have no relations, and so cannot be loops; and
  // so do the nodes that are not on the query's side.
  void ScoreAll(const LinkSource& known, Untrained untrained, const Visitor& visit);

 private:
  void Fetch(size_t count, const std::function<NodeId(size_t)>& node);
  void PlaceKeys(size_t count);
  Rows Multiply(Range queries, Range keys);
  Rows Popularities(Range queries, Range keys);
  std::unique_ptr<BlockFile> ListHidden(const LinkSource& known) const;
  bool IsUntrained(size_t key) const;
  void HideOtherSides(Range tile, Rows scores) const;
  void HideUntrained(Range tile, Rows scores) const;

  const Resources& resources_;
  Device& device_;
  LinkModel model_;
  size_t most_;
  Scanner scanner_;
  std::span<const Query> queries_;
  std::vector<uint32_t> untrained_queries_;  // The queries whose anchor's vector is zero.
  Array<uint64_t> order_;
  Array<float> fetched_;
  Array<float> staged_;  // Vectors on the host, laid out as keys.
  Array<float> scores_;
  Array<float> answers_;
  DeviceBuffer relations_;
  DeviceBuffer relation_of_;
  DeviceBuffer asked_;
  DeviceBuffer keys_;
  DeviceBuffer product_;
};

}  // namespace sluice
