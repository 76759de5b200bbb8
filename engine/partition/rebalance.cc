#include "engine/partition/rebalance.h"

#include <numeric>

#include "storage/sort/float_order.h"
#include "storage/sort/key_sort.h"

namespace sluice::partition {
namespace {

constexpr int kMostRounds = 12;
constexpr size_t kMostPartsTried = 32;

// The high 16 bits of a float, as an integer in the same order.
uint64_t CoarseOrder(float value) { return OrderedBits(value) >> 16; }

}  // namespace

uint64_t Rebalancer::Footprint(const Sizes& sizes) {
  return sizes.PerNode<uint64_t>() + NodeMarks::Footprint(sizes.nodes) +
         (sizes.threads * PartTally::Footprint(sizes.parts));
}

Rebalancer::Rebalancer(const Job& job, WeightedGraph& graph, Assignment& assignment)
    : job_(job),
      graph_(graph),
      assignment_(assignment),
      tallies_(TallyForEachThread<PartTally>(job)),
      offered_(job, graph.nodes()),
      offers_(job.NewArray<uint64_t>(graph.nodes())) {}

void Rebalancer::Run(const NodeMarks& likely, int rounds, NodeMarks& moved) {
  if (assignment_.Overload() > 0) Round(&likely, Rule::kStayWithin, moved);
  // With several constraints, no part may have room in all: one must overflow, and shed in turn.
  for (int round = 0; round < rounds && assignment_.Overload() > 0; ++round) {
    const bool within = Round(nullptr, Rule::kStayWithin, moved);
    if (assignment_.Overload() == 0) return;
    if (!Round(nullptr, Rule::kLowerTheOverload, moved) && !within) return;
  }
}

// How much of its part's excess a node would take away.
float Rebalancer::Relief(Node node) const {
  const Weight& load = assignment_.load(assignment_.parts()[node]);
  const Weight& most = job_.balance.most;
  float relief = 0;
  for (size_t i = 0; i < job_.balance.constraints; ++i) {
    if (load[i] <= most[i]) continue;
    relief += static_cast<float>(graph_.weights()[node][i]) / static_cast<float>(most[i]);
  }
  return relief;
}

// The loss for each unit of relief, above the best part with room (its own if none), above the
// node.
uint64_t Rebalancer::Offer(Node node, List list, PartTally& tally) const {
  const std::span<const Part> parts = assignment_.parts();
  const Weight weight = graph_.weights()[node];
  uint64_t kept = 0;
  uint64_t gained = 0;
  Part best = parts[node];
  tally.Count(
      list, [&](Node neighbour) { return parts[neighbour]; },
      [&](Part part, uint64_t links) {
        if (part == parts[node]) {
          kept = links;
        } else if (links > gained && assignment_.HasRoom(part, weight)) {
          gained = links;
          best = part;
        }
      });
  const float loss = static_cast<float>(kept) - static_cast<float>(gained);
  return (CoarseOrder(loss > 0 ? loss / Relief(node) : loss * Relief(node)) << 48) |
         (uint64_t{node} << 16) | best;
}

bool Rebalancer::Allows(Rule rule, Node node, Part to) const {
  const Part from = assignment_.parts()[node];
  const Weight weight = graph_.weights()[node];
  if (to == from) return false;
  if (assignment_.HasRoom(to, weight)) return true;
  if (rule == Rule::kStayWithin) return false;
  const Balance& balance = job_.balance;
  Weight left = assignment_.load(from);
  Weight joined = assignment_.load(to);
  const double before = balance.Overload(left) + balance.Overload(joined);
  Subtract(left, weight);
  Add(joined, weight);
  return balance.Overload(left) + balance.Overload(joined) < before;
}

std::optional<Part> Rebalancer::AnyPartFor(Rule rule, Node node) {
  for (size_t tried = 0; tried < std::min(open_.size(), kMostPartsTried);) {
    Part& part = open_[next_open_ %= open_.size()];
    if (Allows(rule, node, part)) return part;
    if (rule == Rule::kStayWithin && !assignment_.HasRoom(part, {1, 0, 0})) {
      part = open_.back();
      open_.pop_back();
    } else {
      ++tried;
      ++next_open_;
    }
  }
  return std::nullopt;
}

bool Rebalancer::Round(const NodeMarks* among, Rule rule, NodeMarks& moved) {
  if (among == nullptr) {
    offered_.Fill();
  } else {
    offered_.Assign(*among);
  }
  offered_.KeepIf(job_.resources.pool, [&](Node node) { return Relief(node) > 0; });
  graph_.ForEach(&offered_, assignment_.parts(), [&](Node node, List list, int worker) {
    offers_[node] = Offer(node, list, tallies_[worker]);
  });
  size_t count = 0;
  offered_.ForEach([&](Node node) {
    const bool scanned = graph_.degree(node) > 0;
    offers_[count++] = scanned ? offers_[node] : Offer(node, {nullptr, 0, false}, tallies_[0]);
  });
  const std::span<uint64_t> offers = offers_.span().first(count);
  SortKeys(job_.resources.pool, offers);

  open_.resize(job_.sizes.parts);
  std::iota(open_.begin(), open_.end(), 0);
  std::ranges::stable_sort(open_, {}, [&](Part part) { return assignment_.load(part)[0]; });
  next_open_ = 0;
  size_t overloaded =
      std::ranges::count_if(open_, [&](Part part) { return !assignment_.HasRoom(part, {}); });
  bool any = false;
  for (size_t i = 0; i < offers.size() && overloaded > 0; ++i) {
    const auto node = static_cast<Node>(offers[i] >> 16);
    const auto preferred = static_cast<Part>(offers[i]);
    const Part from = assignment_.parts()[node];
    if (Relief(node) == 0) continue;
    std::optional<Part> to = preferred;
    if (!Allows(rule, node, preferred)) {
      // The node's loss was reckoned for a part that has filled up since.
      if (among != nullptr && preferred != from) continue;
      to = AnyPartFor(rule, node);
    }
    if (!to) continue;
    const bool had_room = assignment_.HasRoom(*to, {});
    assignment_.Move(node, *to);
    overloaded += had_room && !assignment_.HasRoom(*to, {}) ? 1 : 0;
    overloaded -= assignment_.HasRoom(from, {}) ? 1 : 0;
    moved.Add(node);
    any = true;
  }
  return any;
}

uint64_t RebalanceFootprint(const Sizes& sizes) {
  return Rebalancer::Footprint(sizes) + (2 * NodeMarks::Footprint(sizes.nodes));
}

bool Rebalance(const Job& job, const Level& level, std::span<Part> parts) {
  WeightedGraph graph(job, level, WeightedGraph::Holding::kNever);
  Assignment result(job.balance, job.sizes.parts, graph.weights(), parts);
  const auto aim_for = [&](const Weight& most) {
    Job aim = job;
    aim.balance.most = most;
    Assignment assignment(aim.balance, job.sizes.parts, graph.weights(), parts);
    NodeMarks all(job, level.nodes);
    NodeMarks moved(job, level.nodes);
    all.Fill();
    Rebalancer(aim, graph, assignment).Run(all, kMostRounds, moved);
    result.Recount();
  };
  // With several constraints, parts can jam, each full in one. Aiming lower than needed frees them.
  for (const uint64_t quarters : {4, 3, 2, 0}) {
    if (result.Overload() == 0) return true;
    Weight most = job.balance.most;
    for (size_t i = 0; i < job.balance.constraints; ++i) {
      const uint64_t mean = CeilDiv(job.balance.total[i], job.sizes.parts);
      most[i] = mean + ((most[i] - mean) * quarters / 4);
    }
    aim_for(most);
  }
  aim_for({job.balance.most[0], job.balance.total[1], job.balance.total[2]});
  return result.Overload() == 0;
}

}  // namespace sluice::partition
