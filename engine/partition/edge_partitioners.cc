#include "engine/partition/edge_partitioners.h"

#include <bit>
#include <cmath>
#include <optional>

#include "engine/partition/stream_clusters.h"
#include "engine/partition/tally.h"
#include "storage/sort/external_sorter.h"

namespace sluice::partition {
namespace {

constexpr double kEdgeShare = 1.05;  // The most edges that a part takes, over the mean.
constexpr float kHdrfLambda = 1.1F;

Part HashOf(const Job& job, Node node) {
  return RandomStream(job.key.With(node)).Below(job.sizes.parts);
}

// Orders the parts of one node by their edges, and then at random.
uint64_t Claim(Node node, Part part, uint64_t edges) {
  return (edges << 32) | ((Mix64(PairOf(node, part)) >> 48) << 16) | part;
}

// Gives the nodes for which `placed` is false to the lightest parts.
template <typename Placed>
void PlaceTheRest(const Job& job, std::span<Part> parts, const Placed& placed) {
  std::vector<uint64_t> loads(job.sizes.parts);
  for (Node node = 0; node < parts.size(); ++node) {
    if (placed(node)) ++loads[parts[node]];
  }
  LightestPart lightest(loads);
  for (Node node = 0; node < parts.size(); ++node) {
    if (!placed(node)) parts[node] = lightest.Take(1);
  }
}

// The edges that have been placed: how many each part has, and which parts have a copy of each
// node.
class Placement {
 public:
  static uint64_t Footprint(const Sizes& sizes) {
    return ChargeFor<uint64_t>(sizes.nodes * CeilDiv(sizes.parts, 64)) + sizes.sort_bytes();
  }

  Placement(const Job& job, const Level& graph)
      : job_(job),
        words_(CeilDiv(job.sizes.parts, 64)),
        most_(std::ceil(kEdgeShare * static_cast<double>(graph.links) / 2 / job.sizes.parts)),
        loads_(job.sizes.parts),
        copies_(job.NewArray<uint64_t>(graph.nodes * words_, 0)),
        ends_(job.resources, job.sizes.sort_bytes(), graph.links) {}

  uint64_t load(Part part) const { return loads_[part]; }
  uint64_t largest_load() const { return largest_; }
  bool Full(Part part) const { return loads_[part] >= most_; }
  bool HasCopy(Node node, Part part) const {
    return ((copies_[(node * words_) + (part / 64)] >> (part % 64)) & 1) != 0;
  }

  Part Lightest() {
    while (loads_[lightest_] > least_) {
      if (++lightest_ < loads_.size()) continue;
      lightest_ = 0;
      ++least_;
    }
    return lightest_;
  }

  // Calls visit(part, has u, has v) for each part with room that has a copy of either.
  template <typename Visit>
  void ForEachHome(Node u, Node v, const Visit& visit) const {
    for (size_t i = 0; i < words_; ++i) {
      const uint64_t of_u = copies_[(u * words_) + i];
      const uint64_t of_v = copies_[(v * words_) + i];
      for (uint64_t word = of_u | of_v; word != 0; word &= word - 1) {
        const int bit = std::countr_zero(word);
        const auto part = static_cast<Part>((i * 64) + bit);
        if (!Full(part)) visit(part, ((of_u >> bit) & 1) != 0, ((of_v >> bit) & 1) != 0);
      }
    }
  }

  void Place(Node u, Node v, Part part) {
    largest_ = std::max(largest_, ++loads_[part]);
    for (const Node node : {u, v}) {
      copies_[(node * words_) + (part / 64)] |= uint64_t{1} << (part % 64);
      ends_.Add(PairOf(node, part));
    }
  }

  void ChooseOwners(std::span<const Member> members, std::span<Part> parts) {
    Pair last = ~Pair{0};
    uint64_t edges = 0;
    uint64_t best = 0;
    ends_.Finish([&](std::span<const Pair> ends) {
      for (const Pair end : ends) {
        if (First(end) != First(last)) best = 0;
        edges = end == std::exchange(last, end) ? edges + 1 : 1;
        best = std::max(best, Claim(First(end), Second(end), edges));
        parts[First(end)] = static_cast<Part>(best);
      }
    });
    PlaceTheRest(job_, parts, [&](Node node) { return members[node].degree > 0; });
  }

 private:
  const Job& job_;
  size_t words_;
  uint64_t most_;
  std::vector<uint64_t> loads_;
  uint64_t largest_ = 0;
  uint64_t least_ = 0;
  size_t lightest_ = 0;  // The lightest part. Those before it have more than `least_`.
  Array<uint64_t> copies_;
  ExternalSorter<Pair> ends_;  // A node and a part, for each end of each edge.
};

}  // namespace

Needs DbhNeeds(const Sizes& sizes) {
  return {.memory = WeightedGraph::Footprint(sizes) + sizes.PerNode<Member>() +
                    (sizes.threads * PartTally::Footprint(sizes.parts))};
}

// An edge goes where its end of lower degree hashes to, so no order and no state are needed.
void Dbh(const Job& job, const Level& graph, std::span<Part> parts) {
  const Array<Member> members = LoneMembers(job, graph);
  const auto priority = [&](Node node) { return PairOf(members[node].degree, node); };
  std::vector<PartTally> tallies = TallyForEachThread<PartTally>(job);
  WeightedGraph(job, graph).ForEach({}, members.span(), [&](Node node, List list, int worker) {
    uint64_t best = 0;
    tallies[worker].Count(
        list,
        [&](Node other) { return HashOf(job, Second(std::min(priority(node), priority(other)))); },
        [&](Part part, uint64_t edges) { best = std::max(best, Claim(node, part, edges)); });
    parts[node] = static_cast<Part>(best);
  });
  PlaceTheRest(job, parts, [&](Node node) { return members[node].degree > 0; });
}

Needs ReplicatingNeeds(const Sizes& sizes) {
  const Needs shuffle = ShuffleNeeds(sizes);
  const uint64_t bytes = sizes.links * sizeof(Pair);
  return {.memory = sizes.PerNode<Member>() +
                    std::max(shuffle.memory, Placement::Footprint(sizes) + sizes.PerNode<Node>()),
          .scratch = (bytes / 2) + SortScratchBytes(bytes, sizes.sort_bytes())};
}

// An edge goes to the lightest part that has both ends; else that has the end with more edges to
// come; else that has the other; else of all.
void Greedy(const Job& job, const Level& graph, std::span<Part> parts) {
  const Array<Member> members = LoneMembers(job, graph);
  const auto edges = ShuffleEdges(job, graph);
  const Array<uint32_t> seen = job.NewArray<uint32_t>(graph.nodes, 0);
  Placement placement(job, graph);
  ForEachEdge(job, *edges, "placing", members.span(), [&](Node u, Node v) {
    const bool u_leads = members[u].degree - seen[u]++ >= members[v].degree - seen[v]++;
    Part best = placement.Lightest();
    int best_priority = 0;
    placement.ForEachHome(u, v, [&](Part part, bool has_u, bool has_v) {
      const int priority = (has_u ? 1 + int{u_leads} : 0) + (has_v ? 2 - int{u_leads} : 0);
      if (priority > best_priority ||
          (priority == best_priority && placement.load(part) < placement.load(best))) {
        best = part;
        best_priority = priority;
      }
    });
    placement.Place(u, v, best);
  });
  placement.ChooseOwners(members.span(), parts);
}

// A part scores for each end that it has, more for the end of lower degree so far, and for being
// light. Of those that have neither end, only the lightest can win.
void Hdrf(const Job& job, const Level& graph, std::span<Part> parts) {
  const Array<Member> members = LoneMembers(job, graph);
  const auto edges = ShuffleEdges(job, graph);
  const Array<uint32_t> seen = job.NewArray<uint32_t>(graph.nodes, 0);
  Placement placement(job, graph);
  ForEachEdge(job, *edges, "placing", seen.span(), [&](Node u, Node v) {
    const auto degree = static_cast<float>(++seen[u]);
    const float theta = degree / (degree + static_cast<float>(++seen[v]));
    Part best = placement.Lightest();
    const auto below_largest = [&](Part part) {
      return static_cast<float>(placement.largest_load() - placement.load(part));
    };
    const float scale = kHdrfLambda / (1 + below_largest(best));
    float best_score = scale * below_largest(best);
    placement.ForEachHome(u, v, [&](Part part, bool has_u, bool has_v) {
      const float score =
          (has_u ? 2 - theta : 0) + (has_v ? 1 + theta : 0) + (scale * below_largest(part));
      if (score > best_score) {
        best = part;
        best_score = score;
      }
    });
    placement.Place(u, v, best);
  });
  placement.ChooseOwners(members.span(), parts);
}

Needs TwoPsLNeeds(const Sizes& sizes) {
  Needs needs = ReplicatingNeeds(sizes);
  needs.memory += sizes.PerNode<uint64_t>() + DealFootprint(sizes);
  return needs;
}

// Clusters are dealt to parts. Edges whose ends' clusters share a part go there first, and each
// other edge then chooses between just those two parts.
void TwoPsL(const Job& job, const Level& graph, std::span<Part> parts) {
  const Array<Member> members = LoneMembers(job, graph);
  const auto edges = ShuffleEdges(job, graph);
  const uint64_t most_volume = graph.links / job.sizes.parts;
  const auto mover = [&](Node u, Node v, const std::array<uint64_t, 2>& both) {
    const bool first = both[0] - members[u].degree <= both[1] - members[v].degree;
    const Node node = first ? u : v;
    return both[first ? 1 : 0] + members[node].degree <= most_volume ? node : kNone;
  };
  const Array<uint64_t> volumes = ClusterEdges(job, *edges, most_volume, members.span(), mover);
  const Array<Part> dealt = DealClusters(job, volumes.span());
  for (Node node = 0; node < graph.nodes; ++node) parts[node] = dealt[members[node].cluster];

  Placement placement(job, graph);
  const auto score = [&](Node u, Node v, Part part) {
    const auto degrees = static_cast<double>(members[u].degree) + members[v].degree;
    const auto both =
        static_cast<double>(volumes[members[u].cluster] + volumes[members[v].cluster]);
    double sum = 0;
    for (const Node node : {u, v}) {
      if (placement.HasCopy(node, part)) sum += 2 - (members[node].degree / degrees);
      if (parts[node] == part) sum += static_cast<double>(volumes[members[node].cluster]) / both;
    }
    return sum;
  };
  for (const bool inner : {true, false}) {
    ForEachEdge(job, *edges, "placing", parts, [&](Node u, Node v) {
      if ((parts[u] == parts[v]) != inner) return;
      Part part = inner || score(u, v, parts[u]) >= score(u, v, parts[v]) ? parts[u] : parts[v];
      if (placement.Full(part)) part = HashOf(job, members[u].degree > members[v].degree ? u : v);
      placement.Place(u, v, placement.Full(part) ? placement.Lightest() : part);
    });
  }
  placement.ChooseOwners(members.span(), parts);
}

}  // namespace sluice::partition
