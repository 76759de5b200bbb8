#include "engine/sample/part_negatives.h"

#include <algorithm>
#include <vector>

#include "engine/kernels/portable/per_batch.h"
#include "engine/sample/seeds.h"

namespace sluice {
namespace {

// Some ranges of numbers, to draw from.
class RangeUrn {
 public:
  void Add(Range range) {
    begins_.push_back(range.begin);
    before_.push_back(size() + range.size());
  }
  uint64_t size() const { return before_.back(); }

  uint64_t Draw(RandomStream& random) const {
    const uint64_t drawn = random.Below(size());
    const size_t at = std::ranges::upper_bound(before_, drawn) - before_.begin() - 1;
    return begins_[at] + (drawn - before_[at]);
  }

 private:
  std::vector<uint64_t> begins_;
  std::vector<uint64_t> before_ = {0};  // The numbers before each range, and then all of them.
};

// How many of a side's nodes come before `node`.
uint64_t CountBefore(const Sides& sides, Side side, NodeId node) {
  return portable::PartitionPoint({0, sides.size(side)},
                                  [&](size_t i) { return sides.NodeAt(side, i) < node; });
}

}  // namespace

void DrawNegativesInParts(const BatchSpec& spec, RandomStream& random, Batch& batch) {
  const std::vector<Range> parts = spec.ListedIn(batch.index);
  const size_t links = LinkCount(spec, batch);
  const std::span<NodeId> ends = batch.seeds.nodes.span().first(2 * links);
  const std::span<NodeId> negatives = batch.seeds.nodes.span().subspan(ends.size());
  if (spec.sides == nullptr) {
    RangeUrn urn;
    for (const Range nodes : parts) urn.Add(nodes);
    for (NodeId& node : negatives) node = urn.Draw(random);
    return;
  }
  const Sides& sides = *spec.sides;
  for (const Side side : {Side::kSrc, Side::kDst}) {
    RangeUrn urn;
    for (const Range nodes : parts)
      urn.Add({CountBefore(sides, side, nodes.begin), CountBefore(sides, side, nodes.end)});
    const size_t first = (batch.index + static_cast<size_t>(side)) % 2;
    for (size_t i = first; i < negatives.size(); i += 2) {
      // A link's dst is in one of the parts, so the side that they lack is that of its src.
      negatives[i] =
          urn.size() > 0 ? sides.NodeAt(side, urn.Draw(random)) : ends[random.Below(links)];
    }
  }
}

}  // namespace sluice
