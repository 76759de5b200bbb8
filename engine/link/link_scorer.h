// Scores queries against nodes whose vectors are on disk.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/device/device.h"
#include "engine/link/candidates.h"
#include "engine/link/end_keys.h"
#include "engine/nn/link_shape.h"
#include "storage/ids/sides.h"
#include "storage/scan/scanner.h"

namespace sluice {

struct LinkModel {
  uint64_t nodes() const { return vectors.bytes() / sizeof(float) / shape.dim; }

  const BlockFile& vectors;  // A row of shape.dim floats for each node.
  LinkShape shape;
  std::span<const float> relations;
  bool cosine = false;           // Whether vectors are scaled to length 1 first.
  const Sides* sides = nullptr;  // The graph's two sides. Null unless it is bipartite.
  // Whether the vectors are those of CountPopularity. A node's score is then its own count, whoever
  // asks.
  bool popularity = false;
  const Candidates* candidates = nullptr;  // If given, no other node answers any query.
  bool zero_misses = false;     // Whether a link is a miss if the vector of either end is zero.
  std::span<const float> kept;  // If not empty, a copy of `vectors`, which a CPU reads instead.
};

// Which node does `anchor` link to by this relation? See LinkShape::RelationRow.
struct Query {
  NodeId anchor;
  uint32_t relation_row;
  Side side = Side::kDst;  // In a bipartite graph, the side that the answer is on.
};

// The query for the targets of asked.src by the relation asked.value. In a bipartite graph those
// are on the other side, so a destination's are its sources.
inline Query QueryOf(const LinkModel& model, const Edge& asked) {
  const Side own = model.sides == nullptr ? Side::kSrc : model.sides->SideOf(asked.src);
  return {asked.src, model.shape.RelationRow(asked.value, /*backwards=*/own == Side::kDst),
          Opposite(own)};
}

// The size of a scorer's calls.
struct QueryGroup {
  size_t queries = 0;  // The most that one call of Ask takes.
  size_t top = 0;      // The nodes that FindBest finds for each. 0 if it is not called.
};

// Scores nodes as answers to queries. All its calls give a node the same score, at any budget.
//
// A query's *choices* are all the candidates of its side, but for those that `known` links to its
// anchor, and for the anchor itself where edges have no relations, and so cannot be loops.
class LinkScorer {
 public:
  using BestVisitor = std::function<void(size_t query, std::span<const portable::Candidate>)>;

  // The host bytes that FindBest takes beside HostFootprint, for a group from GroupForBest.
  static constexpr uint64_t kHeapsBytes = MiB(8);

  static size_t MostQueries(const LinkShape& shape);
  // The largest group for FindBest that suits the memory which `device` has free.
  static QueryGroup GroupForBest(const Device& device, const LinkShape& shape, size_t top);

  static uint64_t HostFootprint(const LinkShape& shape, uint64_t nodes, IoBackend io);
  // The least that will do, for MostQueries or for GroupForBest. A device that is not the host
  // makes use of all that it has free.
  static uint64_t DeviceFootprint(const Device& device, const LinkShape& shape, size_t top = 0);

  static std::unique_ptr<LinkScorer> Open(const Resources& resources, Device& device,
                                          const LinkModel& model, QueryGroup group);
  virtual ~LinkScorer() = default;

  size_t most_queries() const { return group_.queries; }

  // Sets the queries that the calls below answer. `queries` must outlive those calls.
  virtual void Ask(std::span<const Query> queries);

  // How many of the queries' anchors have a vector that is zero.
  size_t untrained_anchors() const { return untrained_queries_.size(); }

  // Returns the score of answers[i] for query i.
  virtual std::span<const float> Score(std::span<const NodeId> answers) = 0;

  // Returns whether answers[i] is a miss for query i, whatever its score: see LinkModel.
  std::vector<bool> FindMisses(std::span<const NodeId> answers);

  // Counts the nodes that score higher than answers[i] for query i, and those that score the same.
  virtual std::vector<portable::Rivals> CountRivals(const LinkSource& known,
                                                    std::span<const NodeId> answers) = 0;

  // Visits each query with its best choices, best first. A node whose vector is zero is no choice,
  // and as an anchor it has none.
  void FindBest(const LinkSource& known, const BestVisitor& visit);

 protected:
  static constexpr uint64_t kStreamBytes = MiB(1);

  LinkScorer(const Resources& resources, Device& device, const LinkModel& model, QueryGroup group);

  // Offers each query's choices to its heap, which starts with `top` places that are not taken.
  virtual void FillHeaps(const LinkSource& known, std::span<portable::Candidate> heaps) = 0;

  // Reads those nodes' vectors into `staged_`.
  void Fetch(size_t count, const std::function<NodeId(size_t)>& node);
  // Makes the first vectors of `staged_` the keys in `keys_`. With `unit`, they get length 1 first.
  void PlaceKeys(size_t count, bool unit);
  bool IsUntrained(size_t staged) const;
  // For popularity: the column of the vectors that has the query's scores.
  size_t CountColumn(const Query& query) const;
  // Returns a scratch file of the pairs of a node and a query that `known` or the anchor rules out,
  // ascending, with repeats. A hub may have more than memory holds.
  std::unique_ptr<BlockFile> ListHidden(const LinkSource& known) const;

  const Resources& resources_;
  Device& device_;
  LinkModel model_;
  QueryGroup group_;
  Scanner scanner_;
  std::span<const Query> queries_;
  std::vector<uint32_t> untrained_queries_;  // The queries whose anchor's vector is zero.
  Array<float> staged_;                      // Vectors on the host, laid out as keys.
  Array<float> answers_;                     // What Score returns.
  DeviceBuffer asked_;                       // A row of LinkShape::width for each query.
  DeviceBuffer keys_;

 private:
  Array<uint64_t> order_;
  Array<float> fetched_;
  DeviceBuffer relations_;
  DeviceBuffer relation_of_;
};

}  // namespace sluice
