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
  // Each number of `range` has that weight.
  void Add(Range range, double weight) {
    if (range.size() == 0) return;
    sums_.push_back((empty() ? 0 : sums_.back()) + (weight * static_cast<double>(range.size())));
    ranges_.push_back(range);
  }
  bool empty() const { return ranges_.empty(); }

  uint64_t Draw(RandomStream& random) const {
    const auto sum = std::upper_bound(sums_.begin(), sums_.end() - 1, random.Unit() * sums_.back());
    const Range range = ranges_[sum - sums_.begin()];
    return range.begin + random.Below(range.size());
  }

 private:
  std::vector<Range> ranges_;
  std::vector<double> sums_;  // The weight of each range and of those before it.
};

// How many of a side's nodes come before `node`.
uint64_t CountBefore(const Sides& sides, Side side, NodeId node) {
  return portable::PartitionPoint({0, sides.size(side)},
                                  [&](size_t i) { return sides.NodeAt(side, i) < node; });
}

}  // namespace

void DrawNegativesInParts(const BatchSpec& spec, RandomKey key, Batch& batch) {
  RandomStream random(key);
  const PartChances chances = spec.order->Chances(spec.shares);
  const auto weight_of = [&](Range nodes) {
    return 1 / chances.Of(chances.parts().PartOf(nodes.begin));
  };
  const std::vector<Range> parts = spec.ListedIn(batch.index);
  const size_t links = LinkCount(spec, batch);
  const std::span<NodeId> ends = batch.seeds.nodes.span().first(2 * links);
  const std::span<NodeId> negatives = batch.seeds.nodes.span().subspan(ends.size());
  if (spec.sides == nullptr) {
    RangeUrn urn;
    for (const Range nodes : parts) urn.Add(nodes, weight_of(nodes));
    for (NodeId& node : negatives) node = urn.Draw(random);
    return;
  }
  const Sides& sides = *spec.sides;
  for (const Side side : {Side::kSrc, Side::kDst}) {
    RangeUrn urn;
    for (const Range nodes : parts) {
      urn.Add({CountBefore(sides, side, nodes.begin), CountBefore(sides, side, nodes.end)},
              weight_of(nodes));
    }
    const size_t first = (batch.index + static_cast<size_t>(side)) % 2;
    for (size_t i = first; i < negatives.size(); i += 2) {
      // A link's dst is in one of the parts, so the side that they lack is that of its src.
      negatives[i] = urn.empty() ? ends[random.Below(links)] : sides.NodeAt(side, urn.Draw(random));
    }
  }
}

}  // namespace sluice
