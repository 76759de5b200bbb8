#pragma once

#include <optional>

#include "engine/device/device_scanner.h"
#include "engine/link/link_scorer.h"

namespace sluice {

// A LinkScorer for a device that is not the host. The vectors stay on the device if they fit, and
// otherwise pass through it in slabs. Kernels (kernels/portable/rank.h) filter and count, so the
// host waits once for a group of queries.
class DeviceScorer final : public LinkScorer {
 public:
  // The least that it takes from the device's budget beside what every LinkScorer does, in bytes.
  static uint64_t Footprint(const LinkShape& shape, QueryGroup group);

  DeviceScorer(const Resources& resources, Device& device, const LinkModel& model,
               QueryGroup group);

  void Ask(std::span<const Query> queries) override;
  std::span<const float> Score(std::span<const NodeId> answers) override;
  std::vector<portable::Rivals> CountRivals(const LinkSource& known,
                                            std::span<const NodeId> answers) override;

 private:
  class HiddenPairs;

  void FillHeaps(const LinkSource& known, std::span<portable::Candidate> heaps) override;

  // Leaves the answers' scores in `own_`.
  void QueueAnswers(std::span<const NodeId> answers);
  // The queries with `count` vectors, whose squares it queues into `squares`.
  portable::QueriesAndNodes PairWith(ConstRows vectors, size_t count, float* squares) const;
  // Divides the device's free memory between a tile and the vectors.
  void OpenVectors();
  // Calls `queue` for each tile in node order. A query that is `skipped` has no choices.
  void ForTiles(const LinkSource& known, std::span<const uint32_t> skipped,
                const std::function<void(const portable::ScoreTile&)>& queue);

  Column column_;
  // The next four have an entry for each query.
  DeviceBuffer query_squares_;
  DeviceBuffer answer_squares_;
  DeviceBuffer own_;
  DeviceBuffer sides_;
  DeviceBuffer results_;  // Each query's rivals, or its heap.
  std::optional<DeviceScanner> vectors_;
  size_t tile_nodes_ = 0;  // The most nodes in a tile.
};

}  // namespace sluice
