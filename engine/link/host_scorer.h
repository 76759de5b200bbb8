#pragma once

#include "engine/link/link_scorer.h"

namespace sluice {

// A LinkScorer for a device on the host, whose products add in one order whatever their shape. It
// scores a tile of nodes at a time, and the pool's threads go through the scores.
class HostScorer final : public LinkScorer {
 public:
  static constexpr size_t kTileNodes = 256;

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

  // Calls visit(query, first node, scores) on all threads, for each tile in node order. A node that
  // is not among the query's choices has NaN.
  template <typename Visit>
  void ScoreAll(const LinkSource& known, Untrained untrained, const Visit& visit);
  Rows Multiply(Range queries, Range keys);
  Rows Popularities(Range queries, Range keys);
  void HideOtherSides(Range tile, Rows scores) const;
  void HideUntrained(Range tile, Rows scores) const;

  Array<float> scores_;
};

}  // namespace sluice
