#include "engine/partition/initial.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "engine/partition/bisect.h"

namespace sluice::partition {
namespace {

constexpr uint64_t kMostTotalWeight = uint64_t{1} << 30;
// A small graph is bisected several times, and the best is kept.
constexpr uint64_t kLinksToTry = 1'000'000;
constexpr int kMostTries = 8;
constexpr size_t kDigits = 1 << 16;

// A priority that orders links by weight, to within 1%, and then at random. Both links of an edge
// get the same.
uint32_t PriorityOf(Node one, Node other, uint32_t weight) {
  const uint32_t magnitude =
      std::bit_cast<uint32_t>(static_cast<float>(weight)) - std::bit_cast<uint32_t>(0.5F);
  const uint64_t pair = (uint64_t{std::min(one, other)} << 32) | std::max(one, other);
  return ((magnitude >> 16) << 19) | (Mix64(pair) >> 45);
}

// The least priority that at most `most_links` links are above: a radix selection in two passes.
uint32_t ThresholdFor(const Job& job, WeightedGraph& graph, uint64_t most_links) {
  if (graph.level().links <= most_links) return 0;
  uint32_t threshold = 0;
  for (const int shift : {16, 0}) {
    const Array<uint64_t> counts = job.NewArray<uint64_t>(kDigits, 0);
    graph.ForEachLink([&](Node node, Node neighbour, uint32_t weight) {
      const uint32_t digit = (PriorityOf(node, neighbour, weight) - threshold) >> shift;
      if (digit < kDigits) ++counts[digit];
    });
    uint32_t digit = kDigits - 1;
    while (counts[digit] <= most_links) most_links -= counts[digit--];
    threshold += digit << shift;
  }
  return threshold;
}

struct Lists {
  static uint64_t Footprint(uint64_t nodes, uint64_t links) {
    return ChargeFor<int32_t>(nodes + 1) + (2 * ChargeFor<int32_t>(links));
  }

  Lists(const Job& job, uint64_t nodes, uint64_t links)
      : offsets(job.NewArray<int32_t>(nodes + 1, 0)),
        neighbours(job.NewArray<int32_t>(links)),
        weights(job.NewArray<int32_t>(links)) {}

  Array<int32_t> offsets;
  Array<int32_t> neighbours;
  Array<int32_t> weights;
};

Lists HeaviestLinks(const Job& job, WeightedGraph& graph, uint64_t most_links) {
  const uint32_t threshold = ThresholdFor(job, graph, most_links);
  Lists lists(job, graph.nodes(), std::min(graph.level().links, most_links));
  size_t count = 0;
  uint64_t total = 0;
  graph.ForEachLink([&](Node node, Node neighbour, uint32_t weight) {
    if (PriorityOf(node, neighbour, weight) <= threshold) return;
    ++lists.offsets[node + 1];
    lists.neighbours[count] = static_cast<int32_t>(neighbour);
    lists.weights[count++] = static_cast<int32_t>(weight);
    total += weight;
  });
  std::partial_sum(lists.offsets.begin(), lists.offsets.end(), lists.offsets.begin());
  for (int32_t& weight : lists.weights.span().first(count)) {
    weight = CeilDiv(static_cast<uint32_t>(weight), CeilDiv(total, kMostTotalWeight));
  }
  return lists;
}

class InitialSplitter {
 public:
  InitialSplitter(const Job& job, WeightedGraph& graph, uint64_t most_links, std::span<Part> parts)
      : job_(job),
        weights_(graph.weights()),
        parts_(parts),
        whole_(HeaviestLinks(job, graph, most_links)),
        some_(job, parts.size(), whole_.neighbours.size()),
        node_weights_(job.NewArray<int32_t>(parts.size() * job.balance.constraints)),
        members_(job.NewArray<Node>(parts.size())),
        places_(job.NewArray<int32_t>(parts.size())),
        sides_(job.NewArray<int32_t>(parts.size())) {}

  void Run(RandomKey key) {
    std::iota(members_.begin(), members_.end(), 0);
    std::ranges::fill(parts_, 0);
    Split(members_.span(), 0, job_.sizes.parts, key);
  }

 private:
  // `members` are the nodes in part `first`, which are to fill `count` parts from there on.
  void Split(std::span<Node> members, Part first, uint32_t count, RandomKey key) {
    if (count == 1 || members.size() < 2) return;
    const uint32_t left = count / 2;
    uint64_t nodes = 0;
    for (const Node node : members) nodes += weights_[node][0];
    const SmallGraph graph = Extract(members, first);
    const BisectOptions options{
        .share = static_cast<double>(left) / count,
        .imbalance = ImbalanceOfBisection(nodes, job_.balance.most[0], count),
        .tries = std::clamp<int>(kLinksToTry / (whole_.neighbours.size() + 1), 1, kMostTries),
        .key = key};
    Bisect(job_, graph, options, sides_.span().first(members.size()));
    for (size_t i = 0; i < members.size(); ++i) parts_[members[i]] += sides_[i] * left;
    const auto right =
        std::ranges::partition(members, [&](Node node) { return parts_[node] == first; });
    Split(members.first(members.size() - right.size()), first, left, key.With(0));
    Split(right, first + left, count - left, key.With(1));
  }

  SmallGraph Extract(std::span<const Node> members, Part part) {
    const size_t constraints = job_.balance.constraints;
    for (size_t i = 0; i < members.size(); ++i) places_[members[i]] = static_cast<int32_t>(i);
    int32_t count = 0;
    for (size_t i = 0; i < members.size(); ++i) {
      const Node node = members[i];
      for (int32_t link = whole_.offsets[node]; link < whole_.offsets[node + 1]; ++link) {
        if (parts_[whole_.neighbours[link]] != part) continue;
        some_.neighbours[count] = places_[whole_.neighbours[link]];
        some_.weights[count++] = whole_.weights[link];
      }
      some_.offsets[i + 1] = count;
      for (size_t c = 0; c < constraints; ++c) {
        node_weights_[(i * constraints) + c] =
            CeilDiv(weights_[node][c], CeilDiv(job_.balance.total[c], kMostTotalWeight));
      }
    }
    return {some_.offsets.span().first(members.size() + 1), some_.neighbours.span().first(count),
            some_.weights.span().first(count),
            node_weights_.span().first(members.size() * constraints)};
  }

  const Job& job_;
  const NodeWeights& weights_;
  std::span<Part> parts_;
  Lists whole_;
  Lists some_;
  Array<int32_t> node_weights_;
  Array<Node> members_;
  Array<int32_t> places_;  // Each node's index among the members that are being split.
  Array<int32_t> sides_;
};

}  // namespace

uint64_t InitialFootprint(const Sizes& sizes) {
  return (2 * Lists::Footprint(sizes.nodes, sizes.links)) +
         ((3 + sizes.constraints) * sizes.PerNode<int32_t>()) + ChargeFor<uint64_t>(kDigits);
}

void PartitionInMemory(const Job& job, WeightedGraph& graph, uint64_t most_links, RandomKey key,
                       std::span<Part> parts) {
  InitialSplitter(job, graph, most_links, parts).Run(key);
}

double ImbalanceOfBisection(uint64_t total, uint64_t most, uint32_t parts) {
  const double room = static_cast<double>(most) * parts / static_cast<double>(total);
  return std::max(std::pow(room, 1.0 / std::bit_width(parts - 1)) - 1, 0.0);
}

}  // namespace sluice::partition
