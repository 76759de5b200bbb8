#include "engine/sample/subgraphs.h"

#include <algorithm>

#include "engine/batch/bounds.h"
#include "storage/base/fail.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

uint64_t Words(uint64_t count) { return BufferManager::Charge(count * sizeof(uint64_t)); }

uint64_t ValuesCharge(uint64_t edges) { return BufferManager::Charge(edges * sizeof(float)); }

uint64_t HopCharge(uint64_t edges, uint64_t destinations) {
  return BufferManager::Charge(edges * sizeof(uint32_t)) +
         BufferManager::Charge(destinations * sizeof(SampledSubgraph::Run));
}

}  // namespace

// The nodes that the next hop expands.
struct SubgraphSampler::Frontier {
  Array<NodeId> nodes;
  Array<uint64_t> bounds;
  Array<uint64_t> sources;
  Array<float> values;
};

uint64_t SampledSubgraph::Charge() const {
  uint64_t bytes = Words(keys.size());
  for (const Hop& hop : hops)
    bytes +=
        HopCharge(hop.sources.size(), hop.destinations.size()) + ValuesCharge(hop.values.size());
  return bytes;
}

uint64_t SampledSubgraph::edges() const {
  uint64_t count = 0;
  for (const Hop& hop : hops) count += hop.sources.size();
  return count;
}

SubgraphSampler::SubgraphSampler(const Graph& dataset, std::vector<int> fanout, uint64_t most_seeds,
                                 uint64_t threads)
    : dataset_(dataset),
      fanout_(std::move(fanout)),
      shift_(EdgeKeys(dataset.info().nodes).shift()),
      most_nodes_(most_seeds),
      threads_(threads) {
  const DatasetInfo& info = dataset.info();
  uint64_t frontier = most_seeds;
  uint64_t kept = Words(most_seeds);
  for (const int& size : fanout_) {
    const uint64_t drawn = HopBound(dataset.edges().degrees, frontier, {size}).drawn;
    const uint64_t before = std::exchange(most_nodes_, std::min(info.nodes, most_nodes_ + drawn));
    if (std::max(drawn, most_nodes_) >= node_limit()) {
      Fail(ErrorKind::kUsage,
           "a hop could have {} edges, and the limit is {}; lower the batch size or the fan-out",
           drawn, node_limit());
    }
    most_edges_ = std::min(info.edges, most_edges_ + drawn);
    const uint64_t next = &size == &fanout_.back() ? 0 : std::min(info.nodes, drawn);
    const uint64_t drawing = Words(before) + Words(frontier) + Words(2 * frontier) + Words(drawn);
    const uint64_t grown = HopCharge(drawn, frontier) + Words(most_nodes_) + Words(next);
    if (has_values()) kept += ValuesCharge(drawn);
    each_ = std::max(each_, kept + std::max(drawing, grown));
    growing_ = std::max(growing_, kept + drawing + grown);
    kept += HopCharge(drawn, frontier);
    frontier = next;
  }
}

std::vector<SampledSubgraph> SubgraphSampler::Sample(Scanner& scanner,
                                                     std::span<const Request> requests) const {
  BufferManager& memory = scanner.resources().memory;
  ThreadPool& pool = scanner.resources().pool;
  std::vector<SampledSubgraph> graphs(requests.size());
  std::vector<Frontier> frontiers(requests.size());
  pool.ParallelFor(requests.size(), [&](size_t i, int) {
    const std::span<const NodeId> seeds = requests[i].seeds;
    const Array<uint64_t>& keys = graphs[i].keys =
        memory.AllocateArray<uint64_t>(seeds.size(), "seeds");
    for (size_t place = 0; place < seeds.size(); ++place)
      keys[place] = (seeds[place] << shift_) | place;
    SortKeys(keys.span());
    frontiers[i].nodes = memory.AllocateArray<NodeId>(seeds.size(), "seeds");
    std::ranges::transform(keys, frontiers[i].nodes.begin(),
                           [&](uint64_t key) { return key >> shift_; });
    graphs[i].nodes_per_hop = {std::ssize(seeds)};
  });
  StoredAdjacency lists(scanner, dataset_, {0, dataset_.info().nodes});
  const bool has_lists = dataset_.info().edges > 0;
  for (size_t hop = 0; hop < fanout_.size(); ++hop) {
    std::vector<SampleRequest> wishes;
    for (size_t i = 0; i < requests.size(); ++i) {
      Frontier& frontier = frontiers[i];
      frontier.bounds =
          memory.AllocateArray<uint64_t>(has_lists ? 2 * frontier.nodes.size() : 0, "sampling");
      wishes.push_back({requests[i].key.With(hop), frontier.nodes.span(), frontier.bounds.span()});
    }
    const auto make_room = [&](size_t i) {
      frontiers[i].sources =
          memory.AllocateArray<uint64_t>(wishes[i].SampleSizes(fanout_[hop]), "sampled edges");
      wishes[i].sources = frontiers[i].sources.span();
      if (!has_values()) return;
      frontiers[i].values = memory.AllocateArray<float>(wishes[i].sources.size(), "sampled edges");
      wishes[i].weights = frontiers[i].values.data();
    };
    if (has_lists) lists.Draw(wishes, {fanout_[hop], {.weights = has_values()}}, make_room);
    pool.ParallelFor(requests.size(), [&](size_t i, int) {
      Grow(memory, wishes[i], fanout_[hop], graphs[i], frontiers[i]);
    });
  }
  return graphs;
}

// Sorting the hop's sources, and merging them with the nodes so far, finds the new ones.
void SubgraphSampler::Grow(BufferManager& memory, const SampleRequest& wish, int fanout,
                           SampledSubgraph& graph, Frontier& frontier) const {
  const uint64_t mask = (uint64_t{1} << shift_) - 1;
  const std::span<uint64_t> drawn = wish.sources;
  const std::span<const uint64_t> known = graph.keys.span();
  const bool from_seeds = graph.hops.empty();
  const SampledSubgraph::Hop& hop = graph.hops.emplace_back(SampledSubgraph::Hop{
      memory.AllocateArray<uint32_t>(drawn.size(), "sampled edges"),
      memory.AllocateArray<SampledSubgraph::Run>(wish.nodes.size(), "sampled edges"),
      std::move(frontier.values)});
  for (size_t node = 0; node < wish.nodes.size(); ++node) {
    const uint32_t place =
        from_seeds ? known[node] & mask : known.size() - wish.nodes.size() + node;
    hop.destinations[node] = {place, static_cast<uint32_t>(wish.SampleSize(node, fanout))};
  }
  for (size_t edge = 0; edge < drawn.size(); ++edge) drawn[edge] = (drawn[edge] << shift_) | edge;
  SortKeys(drawn);

  // The new nodes gather at the front of `drawn`.
  size_t added = 0;
  size_t passed = 0;
  for (const uint64_t key : drawn) {
    const NodeId node = key >> shift_;
    while (passed < known.size() && known[passed] >> shift_ < node) ++passed;
    const bool old = passed < known.size() && known[passed] >> shift_ == node;
    if (!old && (added == 0 || drawn[added - 1] >> shift_ != node)) {
      drawn[added] = (node << shift_) | (known.size() + added);
      ++added;
    }
    hop.sources[key & mask] = (old ? known[passed] : drawn[added - 1]) & mask;
  }
  auto keys = memory.AllocateArray<uint64_t>(known.size() + added, "sampled nodes");
  std::ranges::merge(known, drawn.first(added), keys.begin());
  auto nodes =
      memory.AllocateArray<NodeId>(graph.hops.size() < fanout_.size() ? added : 0, "sampled nodes");
  std::ranges::transform(drawn.first(nodes.size()), nodes.begin(),
                         [&](uint64_t key) { return key >> shift_; });
  graph.keys = std::move(keys);
  graph.nodes_per_hop.push_back(static_cast<int64_t>(added));
  frontier = {std::move(nodes)};
}

}  // namespace sluice
