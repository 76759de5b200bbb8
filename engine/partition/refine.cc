// After Jet (Gilbert, Madduri, Boman and Rajamanickam 2024). It needs no priority queue and no
// random access to links, yet it climbs out of local minima as Fiduccia-Mattheyses does. A step:
//
//   1. Each node finds its best other part, and offers to move unless it would lose much.
//   2. Each offer is valued again as if all better offers had been taken, and stands if it then
//      loses nothing. The nodes that moved in the step before sit this one out.
//   3. All that stand move at once, whatever the balance, which is then restored.
//
// Each is one pass, over the nodes that it concerns. All read one state and write another, so
// threads and the order of visits decide nothing.
#include "engine/partition/refine.h"

#include <cmath>

#include "engine/partition/rebalance.h"
#include "engine/partition/tally.h"
#include "storage/sort/float_order.h"

namespace sluice::partition {
namespace {

constexpr size_t kNodeSets = 7;  // With the rebalancer's.
constexpr uint64_t kLinksToVisit = 100'000'000;
constexpr uint64_t kFewestSteps = 3;
constexpr uint64_t kMostSteps = 100;
constexpr int kMostIdleSteps = 12;  // How many steps may gain less than a thousandth.
// The share of its inner links that a node offers to lose.
constexpr float kDaring = 0.75F;
constexpr float kCareful = 0.25F;

// To restore the balance of a large graph, only its cheapest nodes are valued: those that together
// weigh this many times the excess, and this many more nodes.
constexpr uint64_t kShortlistFactor = 4;
constexpr uint64_t kShortlistSlack = 1 << 16;

struct Change {
  int64_t cut = 0;
};

class Refiner {
 public:
  Refiner(const Job& job, WeightedGraph& graph, Saved parts)
      : job_(job),
        graph_(graph),
        pager_(graph.pager()),
        stale_(pager_, graph.nodes(), Visits::kAtRandom),
        offered_(pager_, graph.nodes(), Visits::kAtRandom),
        parts_(pager_, graph.nodes(), Visits::kAtRandom, std::move(parts)),
        targets_(pager_, graph.nodes(), Visits::kAtRandom),
        gains_(pager_, graph.nodes(), Visits::kAtRandom),
        boundary_(pager_, graph.nodes(), Visits::kInOrder),
        willing_(pager_, graph.nodes(), Visits::kInOrder),
        moved_(pager_, graph.nodes(), Visits::kInOrder),
        forced_(pager_, graph.nodes(), Visits::kInOrder),
        best_parts_(pager_, graph.nodes(), Visits::kInOrder),
        cut_links_(pager_, graph.nodes(), Visits::kInOrder),
        assignment_(pager_, job.balance, graph.weights(), parts_),
        rebalancer_(job, graph, assignment_),
        tallies_(TallyForEachThread<PartTally>(job)) {}

  // Steps are cheap on a small graph, so it gets more of them, and a first round that dares more.
  Refined Run() {
    const int steps =
        std::clamp(kLinksToVisit / (graph_.level().links + 1), kFewestSteps, kMostSteps);
    if (steps < 2 * kMostIdleSteps) {
      Round(kCareful, steps);
    } else {
      Round(kDaring, steps / 2);
      Round(kCareful, steps / 2);
    }
    return {parts_.Save(pager_), best_};
  }

 private:
  // Steps may raise the cut, so it ends by going back to the best that it has seen.
  void Round(float daring, int steps) {
    daring_ = daring;
    stale_.Fill();
    boundary_.Fill();
    moved_.Clear();
    for (int idle = 0;; --steps) {
      Rate();
      const Score score{assignment_.Overload(), cut_};
      const bool gains =
          score.overload < best_.overload || score.cut < best_.cut - (best_.cut / 1000);
      idle = gains ? 0 : idle + 1;
      if (score < best_) {
        best_ = score;
        pager_.Copy(parts_, best_parts_);
      }
      if (steps == 0 || idle > kMostIdleSteps || best_ == Score{} || !Step()) break;
    }
    pager_.Copy(best_parts_, parts_);
    assignment_.Recount();
  }

  // Brings the stale nodes up to date.
  void Rate() {
    std::vector<PerWorker<Change>> changes(job_.sizes.threads);
    const Pass pass{.wanted = &stale_,
                    .own = {Writes(cut_links_), Writes(gains_), Writes(targets_), Writes(boundary_),
                            Writes(willing_)},
                    .around = {Reads(parts_)}};
    graph_.ForEach(pass, parts_.table(), [&](Node node, List list, int worker) {
      const Part own = parts_[node];
      uint64_t all = 0;
      uint64_t kept = 0;
      // The best move: its links, above a number that breaks ties, above the part.
      uint64_t best = 0;
      const auto salt = static_cast<Part>(Mix64(job_.key.bits() + node));
      tallies_[worker].Count(
          list, [&](Node neighbour) { return parts_[neighbour]; },
          [&](Part part, uint64_t links) {
            all += links;
            kept += part == own ? links : 0;
            best = std::max(best, part == own ? 0 : (links << 16) | static_cast<Part>(part ^ salt));
          });
      const auto cut = static_cast<float>(all - kept);
      const float gain = static_cast<float>(best >> 16) - static_cast<float>(kept);
      changes[worker].cut += static_cast<int64_t>(cut) - static_cast<int64_t>(cut_links_[node]);
      cut_links_[node] = cut;
      gains_[node] = gain;
      targets_[node] = static_cast<Part>(best) ^ salt;
      boundary_.Set(node, best > 0);
      willing_.Set(
          node, best > 0 && (gain >= 0 || -gain < std::floor(daring_ * static_cast<float>(kept))));
    });
    for (const Change& change : changes) cut_ += change.cut;
    stale_.Clear();
  }

  // Returns whether another step could differ.
  bool Step() {
    const bool rested = moved_.Count() > 0;
    offered_.AssignDifference(willing_, moved_);
    moved_.Clear();
    const Pass pass{
        .wanted = &offered_,
        .own = {Writes(moved_)},
        .around = {Reads(parts_), Reads(offered_), Reads(gains_), Reads(targets_), Writes(stale_)}};
    graph_.ForEach(pass, parts_.table(), [&](Node node, List list, int) {
      if (!StandsAfterBetterOffers(node, list)) return;
      moved_.Add(node);
      MarkStale(node, list);
    });
    // A part may give way to its neighbours, but not wither.
    const uint64_t least = CeilDiv(job_.balance.total[0], 2 * uint64_t{job_.sizes.parts});
    moved_.ForEach({Writes(parts_), Reads(targets_), Reads(graph_.weights())}, [&](Node node) {
      if (assignment_.load(parts_[node])[0] < least + graph_.weights()[node][0]) return;
      assignment_.Move(node, targets_[node]);
    });
    if (assignment_.Overload() > 0) Rebalance();
    return rested || stale_.Count() > 0;
  }

  bool StandsAfterBetterOffers(Node node, List list) const {
    const Part own = parts_[node];
    const Part target = targets_[node];
    const float gain = gains_[node];
    int64_t sum = 0;
    list.ForEach([&](Node other, uint32_t weight) {
      Part part = parts_[other];
      if (offered_.Contains(other) &&
          (gains_[other] > gain || (gains_[other] == gain && other < node))) {
        part = targets_[other];
      }
      sum += ((part == target ? 1 : 0) - (part == own ? 1 : 0)) * int64_t{weight};
    });
    return sum >= 0;
  }

  void MarkStale(Node node, List list) {
    stale_.Add(node);
    list.ForEach([&](Node neighbour, uint32_t) { stale_.Add(neighbour); });
  }

  // Keeps in offered_ the nodes of overloaded parts that lost least when they were last rated.
  void Shortlist() {
    const auto loss_class = [&](Node node) {
      const float loss = -gains_[node] / static_cast<float>(graph_.weights()[node][0]);
      return OrderedBits(std::max(loss, 0.0F)) >> 21;
    };
    const Uses for_losses = {Reads(gains_), Reads(graph_.weights())};
    offered_.KeepIf({Reads(parts_)},
                    [&](Node node) { return !assignment_.HasRoom(parts_[node], {}); });
    std::array<uint64_t, 1 << 11> weights{};
    offered_.ForEach(for_losses,
                     [&](Node node) { weights[loss_class(node)] += graph_.weights()[node][0]; });
    uint64_t wanted = kShortlistSlack * job_.balance.total[0] / graph_.nodes();
    for (uint32_t part = 0; part < job_.sizes.parts; ++part) {
      const uint64_t load = assignment_.load(part)[0];
      wanted += kShortlistFactor * (load - std::min(load, job_.balance.most[0]));
    }
    size_t classes = 0;
    for (uint64_t sum = 0; classes < weights.size() && sum < wanted;) sum += weights[classes++];
    offered_.KeepIf(for_losses, [&](Node node) { return loss_class(node) < classes; });
  }

  void Rebalance() {
    offered_.AssignUnion(boundary_, stale_);
    if (job_.balance.constraints == 1 && graph_.nodes() > kShortlistSlack) Shortlist();
    forced_.Clear();
    rebalancer_.Run(offered_, /*rounds=*/1, forced_);
    if (stale_.Count() > graph_.nodes() / 2) {
      stale_.Fill();
      return;
    }
    graph_.ForEach({.wanted = &forced_, .around = {Writes(stale_)}}, std::span<Part>(),
                   [&](Node node, List list, int) { MarkStale(node, list); });
  }

  const Job& job_;
  WeightedGraph& graph_;
  Pager& pager_;
  // The arrays come in the order of their claims on the room.
  NodeMarks stale_;  // The nodes that have moved, or whose neighbours have, since they were rated.
  NodeMarks offered_;
  NodeArray<Part> parts_;
  NodeArray<Part> targets_;
  NodeArray<float> gains_;
  NodeMarks boundary_;  // The nodes that have links to other parts, or no links.
  NodeMarks willing_;
  NodeMarks moved_;
  NodeMarks forced_;
  NodeArray<Part> best_parts_;
  NodeArray<float> cut_links_;
  Assignment assignment_;
  Rebalancer rebalancer_;
  std::vector<PartTally> tallies_;
  float daring_ = 0;
  Score best_{.overload = INFINITY};
  int64_t cut_ = 0;
};

}  // namespace

uint64_t RefineFootprint(const Sizes& sizes) {
  constexpr uint32_t kMark = NodeMarks::kBits;
  StepArrays arrays{
      .all = {kBitsOf<Part>, kBitsOf<Part>, kBitsOf<Part>, kBitsOf<float>, kBitsOf<float>},
      .around = {kBitsOf<Part>, kBitsOf<Part>, kBitsOf<float>, kMark, kMark}};
  arrays.all.insert(arrays.all.end(), kNodeSets, kMark);
  return WeightedGraph::Footprint(sizes, WeightedGraph::Holding::kIfItFits, arrays) +
         Rebalancer::Footprint(sizes) + (sizes.threads * PartTally::Footprint(sizes.parts));
}

Refined Refine(const Job& job, const Level& level, Saved parts) {
  WeightedGraph graph(job, level, WeightedGraph::Holding::kIfItFits,
                      RefineFootprint(LevelSizes(job, level)));
  return Refiner(job, graph, std::move(parts)).Run();
}

}  // namespace sluice::partition
