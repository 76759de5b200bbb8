// Scores queries against nodes whose vectors are on disk.
#pragma once

#include <functional>
#include <span>

#include "engine/device/device.h"
#include "engine/nn/link_shape.h"
#include "storage/import/topology.h"
#include "storage/scan/scanner.h"

namespace sluice {

struct LinkModel {
  const BlockFile& vectors;  // A row of shape.dim floats for each node.
  LinkShape shape;
  std::span<const float> relations;
  bool cosine = false;  // Vectors are scaled to length 1 first.
};

// Which node does `anchor` link to by this relation? See LinkShape::RelationRow.
struct Query {
  NodeId anchor;
  uint32_t relation_row;
};

// Hands its sink every link that is known to be true.
using KnownLinks = std::function<void(const TopologyJob::Sink&)>;

// A node has the same score by either call.
class LinkScorer {
 public:
  // Gets a row for each query, with the scores of those nodes.
  using Visitor = std::function<void(Range nodes, ConstRows scores)>;

  static size_t MostQueries(const LinkShape& shape);
  static uint64_t HostFootprint(const LinkShape& shape, uint64_t nodes, IoBackend io);
  static uint64_t DeviceFootprint(const Device& device, const LinkShape& shape);

  LinkScorer(const Resources& resources, Device& device, const LinkModel& model);

  // The calls below are about these, which outlive them.
  void Ask(std::span<const Query> queries);

  // Of one node for each query.
  std::span<const float> Score(std::span<const NodeId> answers);

  // Of all the nodes, in order. Those that `known` links to a query's anchor get NaN, as does the
  // anchor itself where edges have no relations, and so cannot be loops.
  void ScoreAll(const KnownLinks& known, const Visitor& visit);

 private:
  void Fetch(size_t count, const std::function<NodeId(size_t)>& node);
  void PlaceKeys(size_t count);
  Rows Multiply(Range queries, Range keys);
  std::unique_ptr<BlockFile> ListHidden(const KnownLinks& known) const;

  const Resources& resources_;
  Device& device_;
  LinkModel model_;
  size_t most_;
  Scanner scanner_;
  std::span<const Query> queries_;
  Array<uint64_t> order_;
  Array<float> fetched_;
  Array<float> staged_;  // As keys are laid out.
  Array<float> scores_;
  Array<float> answers_;
  DeviceBuffer relations_;
  DeviceBuffer relation_of_;
  DeviceBuffer asked_;
  DeviceBuffer keys_;
  DeviceBuffer product_;
};

}  // namespace sluice
