#pragma once

#include <bitset>

#include "engine/link/link_scorer.h"

namespace sluice {

// A LinkScorer for a device on the host, whose products add in one order whatever their shape. It
// takes a tile of nodes at a time. Each thread multiplies a block of queries by the tile, and goes
// through those scores while they are in its cache.
class HostScorer final : public LinkScorer {
 public:
  static constexpr size_t kTileNodes = 256;
  using TileMask = std::bitset<kTileNodes>;  // A bit for each node of a tile.

  // What it takes from the device's budget beside what every LinkScorer does, in bytes.
  static uint64_t Footprint(const Device& device, const LinkShape& shape, size_t queries);

  HostScorer(const Resources& resources, Device& device, const LinkModel& model, QueryGroup group);

  std::span<const float> Score(std::span<const NodeId> answers) override;
  std::vector<portable::Rivals> CountRivals(const LinkSource& known,
                                            std::span<const NodeId> answers) override;

 private:
  // What to do about nodes whose vector is zero.
  enum class Untrained { kScore, kHide };

  void FillHeaps(const LinkSource& known, std::span<portable::Candidate> heaps) override;

  // Calls visit(query, first node, scores, hidden) on all threads, for each tile in node order.
  // `hidden` marks the nodes that are not among the query's choices. A query that has none on the
  // tile's side is skipped.
  template <typename Visit>
  void ScoreAll(const LinkSource& known, Untrained untrained, const Visit& visit);
  // The same for one tile, whose vectors are staged, and whose nodes are all on one side.
  template <typename Visit>
  void ScoreStaged(Range tile, const std::vector<bool>& asks, const TileMask& barred,
                   const Visit& visit);
  Range TileFrom(NodeId first) const;
  // Whether each query has choices on that side.
  std::vector<bool> WhoAsks(Side side, Untrained untrained) const;
  // The tile's nodes that are a choice for no query.
  TileMask Barred(Range tile, Untrained untrained) const;
  Rows Multiply(Range queries, Range keys);
  void WritePopularities(Range queries, Range keys, Rows scores) const;

  Array<float> scores_;
  Array<TileMask> hidden_;  // For each query, the tile's nodes that ListHidden rules out.
};

}  // namespace sluice
