#include "engine/rows/circular_scan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace sluice {
namespace {

constexpr uint64_t kStripeBytes = MiB(8);
constexpr uint64_t kMostStripeNodes = 1 << 15;
constexpr uint64_t kMostGroups = 64;
constexpr uint64_t kLeastStripes = 8 * kMostGroups;
constexpr uint64_t kMostRowsInRead = 1 << 20;
constexpr uint64_t kSlotMargin = 48;  // One in this many, since batches differ.

uint64_t StripeNodes(const Graph& graph) {
  const uint64_t rows = kStripeBytes / std::max<uint64_t>(graph.features().row_bytes(), 1);
  return std::clamp<uint64_t>(std::min(rows, graph.info().nodes / kLeastStripes), 1,
                              kMostStripeNodes);
}

}  // namespace

// Finds the nodes that some batches want, in one stripe at a time.
class CircularScan::Stripes {
 public:
  Stripes(const Graph& graph, const Subgraphs& subgraphs, int shift)
      : subgraphs_(subgraphs),
        shift_(shift),
        width_(StripeNodes(graph)),
        count_(CeilDiv(graph.info().nodes, width_)),
        marks_(CeilDiv(width_, 64)) {}

  uint64_t count() const { return count_; }

  // Element i is the distinct nodes that the first i + 1 batches have in a group's stripes.
  std::vector<uint64_t> Unions(size_t batches, size_t group = 0, size_t groups = 1) {
    std::vector<uint64_t> sizes(batches);
    for (uint64_t stripe = group; stripe < count_; stripe += groups) {
      Open(stripe);
      for (size_t batch = 0; batch < batches; ++batch) sizes[batch] += Mark(batch);
    }
    std::partial_sum(sizes.begin(), sizes.end(), sizes.begin());
    return sizes;
  }

  void Open(uint64_t stripe) {
    first_ = stripe * width_;
    std::ranges::fill(marks_, 0);
  }

  // The members below are about the open stripe.
  std::span<const uint64_t> KeysOf(size_t batch) const {
    const std::span<const uint64_t> keys = subgraphs_[batch].input().keys.span();
    const auto node = [&](uint64_t key) { return key >> shift_; };
    return {std::ranges::lower_bound(keys, first_, {}, node),
            std::ranges::lower_bound(keys, first_ + width_, {}, node)};
  }

  uint64_t PlaceOf(uint64_t key) const { return (key >> shift_) - first_; }

  // Returns how many were not marked before.
  uint64_t Mark(size_t batch) {
    uint64_t added = 0;
    for (const uint64_t key : KeysOf(batch)) {
      const uint64_t place = PlaceOf(key);
      added += ~(marks_[place / 64] >> (place % 64)) & 1;
      marks_[place / 64] |= uint64_t{1} << (place % 64);
    }
    return added;
  }

  // Calls visit(node, place) in ascending order.
  template <typename Visit>
  void ForMarked(const Visit& visit) const {
    for (size_t word = 0; word < marks_.size(); ++word) {
      for (uint64_t bits = marks_[word]; bits != 0; bits &= bits - 1) {
        const uint64_t place = (word * 64) + std::countr_zero(bits);
        visit(first_ + place, place);
      }
    }
  }

 private:
  const Subgraphs& subgraphs_;
  int shift_;
  uint64_t width_;
  uint64_t count_;
  std::vector<uint64_t> marks_;
  NodeId first_ = 0;
};

uint64_t CircularScan::Footprint(const Graph& graph, const SubgraphBounds& bounds,
                                 const CircularScanPlan& plan) {
  const auto slots = ChargeFor<uint32_t>;
  return RowPool::Footprint(graph, plan.slots) + slots(plan.slots) + slots(StripeNodes(graph)) +
         ChargeFor<uint64_t>(std::min(plan.slots, kMostRowsInRead)) +
         (plan.ahead * slots(bounds.most_nodes()));
}

CircularScanPlan CircularScan::Plan(const Graph& graph, const SubgraphBounds& bounds,
                                    const Subgraphs& subgraphs, uint64_t batches, uint64_t room,
                                    uint64_t sampling) {
  const uint64_t most_slots = std::min(graph.info().nodes, bounds.node_limit());
  const auto rows_bytes = static_cast<double>(RowPool::Footprint(graph, graph.info().nodes));
  // The first hop's few reads aside, each hop passes over the topology.
  const auto topology_bytes =
      static_cast<double>(graph.TopologyCost() * std::max<size_t>(bounds.hops() - 1, 1));
  CircularScanPlan best{.slots = bounds.most_nodes()};
  double least_bytes = HUGE_VAL;
  const auto consider = [&](uint64_t rows, size_t ahead, size_t groups, double passes) {
    const CircularScanPlan plan{
        std::clamp(rows + (rows / kSlotMargin), bounds.most_nodes(), most_slots), ahead, groups};
    const uint64_t bytes = Footprint(graph, bounds, plan);
    if (rows > most_slots || bytes + sampling > room) return;
    const uint64_t held = bounds.MostWithin(room - bytes, batches + ahead);
    const uint64_t at_once = held - std::min<uint64_t>(held - 1, ahead - 1);
    const double read =
        (passes * rows_bytes) + (static_cast<double>(CeilDiv(batches, at_once)) * topology_bytes);
    if (read >= least_bytes) return;
    least_bytes = read;
    best = plan;
  };
  uint64_t sum = 0;
  size_t ahead = 0;
  for (const uint64_t rows : Stripes(graph, subgraphs, bounds.shift()).Unions(subgraphs.size())) {
    sum += rows;
    ++ahead;
    consider(rows, ahead, 1, static_cast<double>(CeilDiv(batches, ahead)));
    if (ahead <= kMostGroups)
      consider(sum / ahead, ahead, ahead,
               1 + (static_cast<double>(batches - 1) / static_cast<double>(ahead)));
  }
  // What sampling has no use for lets later batches be larger than these.
  const uint64_t left = room - std::min(room, std::max(sampling, bounds.Footprint(batches)));
  best.slots = std::max(best.slots, MostWithin(most_slots, left, [&](uint64_t slots) {
                          return Footprint(graph, bounds, {slots, best.ahead});
                        }));
  return best;
}

CircularScan::CircularScan(Scanner& scanner, const Graph& graph, int shift,
                           const CircularScanPlan& plan)
    : scanner_(scanner),
      graph_(graph),
      shift_(shift),
      plan_(plan),
      pool_(scanner.resources().memory, graph, plan.slots),
      served_(plan.groups) {
  BufferManager& memory = scanner.resources().memory;
  free_ = memory.AllocateArray<uint32_t>(plan.slots, "the features");
  reads_ = memory.AllocateArray<uint64_t>(std::min(plan.slots, kMostRowsInRead), "the features");
  stripe_slots_ = memory.AllocateArray<uint32_t>(StripeNodes(graph_), "the features");
}

// A group that has run out is read for the batches until its next turn, or as many as have room.
bool CircularScan::ChooseReach(const Subgraphs& subgraphs, std::span<size_t> reach) {
  Stripes stripes(graph_, subgraphs, shift_);
  const size_t groups = plan_.groups;
  std::vector<std::vector<uint64_t>> unions(groups);
  uint64_t room = free_count_ + (plan_.slots - unused_);
  for (size_t group = 0; group < groups; ++group) {
    if (served_[group] > 0) continue;
    const size_t until_turn = group == turn_ ? plan_.ahead : (group + groups - turn_) % groups;
    unions[group] = stripes.Unions(std::min(until_turn, subgraphs.size()), group, groups);
    if (unions[group].front() > room) return false;
    room -= unions[group].front();
  }
  for (size_t group = 0; group < groups; ++group) {
    const std::vector<uint64_t>& sizes = unions[group];
    if (sizes.empty()) continue;
    room += sizes.front();
    reach[group] = std::ranges::upper_bound(sizes, room) - sizes.begin();
    room -= sizes[reach[group] - 1];
    shortened_ = reach[group] < sizes.size() ? shortened_ + 1 : std::max<size_t>(shortened_, 1) - 1;
  }
  return shortened_ <= 2 * groups;
}

bool CircularScan::StartLoad(const Subgraphs& subgraphs) {
  if (!WillRead()) return true;
  std::vector<size_t> reach(plan_.groups);
  if (!ChooseReach(subgraphs, reach)) return false;
  while (slots_.size() < std::ranges::max(reach)) {
    slots_.push_back(scanner_.resources().memory.AllocateArray<uint32_t>(
        subgraphs[slots_.size()].input().keys.size(), "sampled nodes"));
  }
  Stripes stripes(graph_, subgraphs, shift_);
  for (uint64_t stripe = 0; stripe < stripes.count(); ++stripe) {
    const size_t batches = reach[stripe % plan_.groups];
    if (batches == 0) continue;
    stripes.Open(stripe);
    uint64_t rows = 0;
    for (size_t batch = 0; batch < batches; ++batch) rows += stripes.Mark(batch);
    if (listed_ + rows > reads_.size()) {
      FinishLoad();
      unread_.clear();
    }
    if (const std::span<const uint64_t> keys = stripes.KeysOf(0); !keys.empty()) {
      const uint64_t first = keys.data() - subgraphs.front().input().keys.data();
      if (unread_.empty() || unread_.back().end < first) unread_.push_back({first, first});
      unread_.back().end += keys.size();
    }
    stripes.ForMarked([&](NodeId node, uint64_t place) {
      const uint32_t slot = TakeSlot();
      stripe_slots_[place] = slot | kLastUse;
      reads_[listed_++] = (node << shift_) | slot;
    });
    for (size_t batch = batches; batch-- > 0;) {
      const std::span<const uint64_t> keys = stripes.KeysOf(batch);
      uint32_t* next = slots_[batch].data() + (keys.data() - subgraphs[batch].input().keys.data());
      for (const uint64_t key : keys) {
        uint32_t& slot = stripe_slots_[stripes.PlaceOf(key)];
        *next++ = std::exchange(slot, slot & ~kLastUse);
      }
    }
  }
  for (size_t group = 0; group < plan_.groups; ++group) served_[group] += reach[group];
  return true;
}

void CircularScan::FinishLoad() {
  if (listed_ > 0) pool_.Read(scanner_, reads_.span().first(std::exchange(listed_, 0)), shift_);
}

void CircularScan::Advance() {
  unread_.clear();
  for (const uint32_t slot : slots_.front()) {
    if ((slot & kLastUse) != 0) free_[free_count_++] = slot & ~kLastUse;
  }
  slots_.pop_front();
  for (size_t& batches : served_) --batches;
  turn_ = (turn_ + 1) % plan_.groups;
}

void CircularScan::Clear() {
  slots_.clear();
  std::ranges::fill(served_, 0);
  unread_.clear();
  listed_ = free_count_ = unused_ = 0;
  turn_ = shortened_ = 0;
}

}  // namespace sluice
