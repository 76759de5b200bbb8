// Each node in turn joins the cluster that has room and holds most of its links. Threads choose for
// a round of nodes against the same labels, and the choices are then applied in order, so the
// threads decide nothing.
#include "engine/partition/cluster.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "engine/partition/tally.h"

namespace sluice::partition {
namespace {

constexpr int kMostPasses = 5;
// A pass that moves a smaller share of the nodes is the last.
constexpr double kConvergedShare = 0.05;
constexpr size_t kRoundsPerBatch = 16;
constexpr size_t kMostRoundNodes = 4096;
constexpr size_t kTasksPerRound = 16;
constexpr uint64_t kLeastTaskLinks = 2048;

struct Rating {
  // A cluster's weight, above a random number that breaks ties in favour of staying.
  uint64_t Score(Node own, uint32_t salt) const {
    return (uint64_t{weight} << 32) | (cluster == own ? UINT32_MAX : cluster * salt);
  }

  uint32_t weight;
  Node cluster;
};

class Clusterer {
 public:
  Clusterer(const Job& job, WeightedGraph& graph, const Saved& parts, RandomKey key)
      : job_(job),
        graph_(graph),
        pager_(graph.pager()),
        key_(key),
        labels_(pager_, graph.nodes(), Visits::kAtRandom),
        sizes_(pager_, graph.nodes(), Visits::kAtRandom),
        parts_(parts ? NodeArray<Part>(pager_, graph.nodes(), Visits::kAtRandom, parts)
                     : NodeArray<Part>()),
        favourites_(pager_, graph.nodes(), Visits::kInOrder),
        order_(job.NewArray<Node>(pager_.sizes().WindowNodes(1))),
        choices_(kMostRoundNodes),
        tallies_(TallyForEachThread<ClusterTally>(job)),
        ratings_(job.NewArray<Rating>(job.sizes.threads * ClusterTally::kMostClusters)),
        clusters_(graph.nodes()) {
    uint64_t total = 0;
    const Uses uses = {Writes(labels_), Writes(sizes_), Writes(favourites_),
                       Reads(graph.weights())};
    pager_.Sweep(graph.nodes(), uses, [&](Range range) {
      for (Node node = range.begin; node < range.end; ++node) {
        labels_[node] = node;
        favourites_[node] = kNone;
        total += sizes_[node] = SizeOf(node);
      }
    });
    // A sparse graph loses links as fast as nodes, and is cut better if it shrinks in small steps.
    // A dense one loses few until its clusters are large, and each step costs nearly a full pass.
    const double degree = static_cast<double>(graph.level().links) / graph.nodes();
    const double growth = std::max(4.0, degree * degree / 2);
    const auto fewest = static_cast<double>(job.sizes.parts * kClustersPerPart);
    most_size_ = std::ceil(static_cast<double>(total) / std::max(graph.nodes() / growth, fewest));
  }

  Clustering Run() {
    const Pass everything{.own = {Writes(favourites_), Reads(graph_.weights())},
                          .around = {WritesHeld(labels_), Reads(parts_)},
                          .by_label = {Writes(sizes_)},
                          .labels = &labels_};
    for (int pass = 0; pass < kMostPasses; ++pass) {
      uint64_t moves = 0;
      key_ = key_.With(pass);
      graph_.Scan(everything, [&](const Batch& batch) { moves += Propagate(batch); });
      if (static_cast<double>(moves) <= kConvergedShare * graph_.nodes()) break;
    }
    GroupLeftovers();
    return Number();
  }

 private:
  bool within_parts() const { return parts_.nodes() > 0; }
  uint32_t SizeOf(Node node) const { return job_.balance.SizeOf(graph_.weights()[node]); }

  // Low degrees go first, so that they gather round their hubs before the hubs move.
  std::span<const Node> Order(const Batch& batch) {
    const auto degree_class = [&](Node node) {
      return (std::bit_width(graph_.degree(node)) * kRoundsPerBatch) +
             (Mix64(key_.bits() + node) % kRoundsPerBatch);
    };
    std::array<uint32_t, (33 * kRoundsPerBatch) + 1> starts{};
    batch.ForEach(std::span<Node>(), [&](Node node, List) { ++starts[degree_class(node) + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    batch.ForEach(std::span<Node>(),
                  [&](Node node, List) { order_[starts[degree_class(node)]++] = node; });
    return order_.span().first(starts.back());
  }

  uint64_t Propagate(const Batch& batch) {
    if (batch.is_long()) {
      // A batch's worth of its links is sample enough.
      return Join(batch.begin, Choose(batch.begin, batch[batch.begin].PieceAt(0), 0)) ? 1 : 0;
    }
    const std::span<const Node> order = Order(batch);
    const size_t step = std::min(CeilDiv(order.size(), kRoundsPerBatch), kMostRoundNodes);
    const size_t tasks =
        std::min(CeilDiv(batch.links() * step / order.size(), kLeastTaskLinks), kTasksPerRound);
    uint64_t moves = 0;
    for (size_t done = 0; done < order.size(); done += step) {
      const std::span<const Node> round = order.subspan(done, std::min(step, order.size() - done));
      job_.resources.pool.ParallelFor(tasks, [&](size_t task, int worker) {
        const Range mine = ShareOf(round.size(), tasks, task);
        for (size_t i = mine.begin; i < mine.end; ++i) {
          if (i + 4 < mine.end) batch[round[i + 4]].PrefetchItself();
          const List list = batch[round[i]];
          const List next = batch[round[std::min(i + 1, mine.end - 1)]];
          next.Prefetch(labels_.table(), list.size());
          choices_[i] = Choose(round[i], list.Before(next, labels_.table()), worker);
        }
      });
      for (size_t i = 0; i < round.size(); ++i) {
        __builtin_prefetch(&sizes_[choices_[std::min(i + 8, round.size() - 1)]]);
        moves += Join(round[i], choices_[i]) ? 1 : 0;
      }
    }
    return moves;
  }

  Node Choose(Node node, List list, int worker) {
    const Node own = labels_[node];
    const auto salt = static_cast<uint32_t>(Mix64(key_.bits() + node) | 1);
    Rating* const ratings = &ratings_[worker * ClusterTally::kMostClusters];
    size_t count = 0;
    uint64_t top = 0;
    Node choice = own;
    const auto rate = [&](Node cluster, uint32_t weight) {
      const Rating rating{cluster == kNone ? 0 : weight, cluster};
      ratings[count++] = rating;
      const uint64_t score = rating.Score(own, salt);
      choice = score > top ? cluster : choice;
      top = std::max(top, score);
    };
    if (within_parts()) {
      tallies_[worker].Count(
          list, [&](Node other) { return parts_[other] == parts_[node] ? labels_[other] : kNone; },
          rate);
    } else {
      tallies_[worker].Count(list, [&](Node other) { return labels_[other]; }, rate);
    }
    // A cluster's size is rarely in the cache, so the others' are looked up only if it is full.
    const auto has_room = [&, size = uint64_t{SizeOf(node)}](Node cluster) {
      return cluster == own || sizes_[cluster] + size <= most_size_;
    };
    favourites_[node] = kNone;
    if (top >> 32 == 0) return own;
    if (has_room(choice)) return choice;
    favourites_[node] = std::exchange(choice, own);
    top = UINT32_MAX;
    for (const Rating& rating : std::span(ratings, count)) {
      if (rating.Score(own, salt) <= top || !has_room(rating.cluster)) continue;
      top = rating.Score(own, salt);
      choice = rating.cluster;
    }
    return choice;
  }

  // The cluster may have filled up or emptied since it was chosen.
  bool Join(Node node, Node cluster) {
    if (cluster == labels_[node]) return false;
    const uint64_t size = SizeOf(node);
    if (sizes_[cluster] == 0 || sizes_[cluster] + size > most_size_) return false;
    sizes_[cluster] += size;
    const Node left = std::exchange(labels_[node], cluster);
    sizes_[left] -= size;
    if (sizes_[left] == 0) --clusters_;
    return true;
  }

  // Merges the nodes that are still alone and share a leader, while there are more than `goal`.
  template <typename LeaderOf>
  void GroupAlone(Range range, uint64_t goal, const LeaderOf& leader_of) {
    // A leader changes only to the label of a node that has one.
    const auto list = [&](Selection& clusters) {
      for (Node node = range.begin; node < range.end; ++node) {
        const Node* const leader = leader_of(node);
        if (leader == nullptr) continue;
        clusters.Add(labels_[node]);
        if (*leader != kNone) clusters.Add(*leader);
      }
    };
    pager_.Pick({Writes(sizes_)}, 2 * range.size(), list, [&] {
      for (Node node = range.begin; node < range.end && clusters_ > goal; ++node) {
        const Node own = labels_[node];
        Node* const leader = leader_of(node);
        if (leader == nullptr || sizes_[own] != SizeOf(node)) continue;
        if (*leader != kNone && Join(node, *leader)) continue;
        if (*leader == kNone || sizes_[own] < sizes_[*leader]) *leader = own;
      }
    });
  }

  // Calls visit(range) with the nodes' labels, parts, weights and `more` held, while there are more
  // than `goal` clusters.
  void SweepUntil(uint64_t goal, Uses more, const std::function<void(Range)>& visit) {
    if (clusters_ <= goal) return;
    more.insert(more.end(), {Writes(labels_), Reads(parts_), Reads(graph_.weights())});
    pager_.Sweep(graph_.nodes(), more, [&](Range range) {
      if (clusters_ > goal) visit(range);
    });
  }

  void GroupByFavourite(uint64_t goal) {
    NodeArray<Node> leaders(pager_, graph_.nodes(), Visits::kAtRandom);
    pager_.Fill(leaders, kNone);
    const auto leader_of = [&](Node node) {
      return favourites_[node] == kNone ? nullptr : &leaders[favourites_[node]];
    };
    SweepUntil(goal, {Reads(favourites_)}, [&](Range range) {
      const auto list = [&](Selection& clusters) {
        for (const Node favourite : favourites_[range]) {
          if (favourite != kNone) clusters.Add(favourite);
        }
      };
      pager_.Pick({Writes(leaders)}, range.size(), list,
                  [&] { GroupAlone(range, goal, leader_of); });
    });
  }

  // The leaves of a full hub, isolated nodes and whole components would else never merge.
  void GroupLeftovers() {
    std::vector<Node> by_part(job_.sizes.parts, kNone);
    const auto any = [&](Node node) { return &by_part[within_parts() ? parts_[node] : 0]; };
    const auto if_isolated = [&](Node node) {
      return graph_.degree(node) == 0 ? any(node) : nullptr;
    };
    SweepUntil(0, {Reads(graph_.offsets())},
               [&](Range range) { GroupAlone(range, 0, if_isolated); });
    if (clusters_ <= graph_.nodes() / 2) return;
    GroupByFavourite(graph_.nodes() / 2);
    if (within_parts() || graph_.nodes() <= 4 * kClustersPerPart * job_.sizes.parts) return;
    const uint64_t goal = graph_.nodes() * uint64_t{3} / 4;
    SweepUntil(goal, {}, [&](Range range) { GroupAlone(range, goal, any); });
  }

  Clustering Number() {
    NodeArray<Node>& numbers = sizes_;
    pager_.Fill(numbers, kNone);
    Node count = 0;
    pager_.Sweep(graph_.nodes(), {Writes(labels_)}, [&](Range range) {
      const auto list = [&](Selection& clusters) {
        for (const Node label : labels_[range]) clusters.Add(label);
      };
      pager_.Pick({Writes(numbers)}, range.size(), list, [&] {
        for (Node& label : labels_[range]) {
          if (numbers[label] == kNone) numbers[label] = count++;
          label = numbers[label];
        }
      });
    });
    return {labels_.Save(pager_), count};
  }

  const Job& job_;
  WeightedGraph& graph_;
  Pager& pager_;
  RandomKey key_;
  NodeArray<Node> labels_;
  NodeArray<uint32_t> sizes_;   // Each cluster's size, by label.
  NodeArray<Part> parts_;       // Empty if clusters may span parts.
  NodeArray<Node> favourites_;  // The best cluster that had no room for each node.
  Array<Node> order_;
  std::vector<Node> choices_;
  std::vector<ClusterTally> tallies_;
  Array<Rating> ratings_;  // Each thread's ratings of the node in hand.
  Node clusters_;
  uint64_t most_size_ = 0;
};

}  // namespace

uint64_t ClusterFootprint(const Sizes& sizes) {
  const StepArrays arrays{
      .all = {kBitsOf<Node>, kBitsOf<uint32_t>, kBitsOf<Part>, kBitsOf<Node>, kBitsOf<Node>},
      .around = {kBitsOf<Node>, kBitsOf<Part>},
      .by_label = true};
  return WeightedGraph::Footprint(sizes, WeightedGraph::Holding::kIfItFits, arrays) +
         ChargeFor<Node>(sizes.WindowNodes(1)) +
         ChargeFor<Rating>(sizes.threads * ClusterTally::kMostClusters) +
         (sizes.threads * ClusterTally::Footprint());
}

Clustering Cluster(const Job& job, const Level& level, const Saved& parts, RandomKey key) {
  WeightedGraph graph(job, level, WeightedGraph::Holding::kIfItFits,
                      ClusterFootprint(LevelSizes(job, level)));
  return Clusterer(job, graph, parts, key).Run();
}

}  // namespace sluice::partition
