#include "engine/sample/subgraphs.h"

#include <algorithm>

#include "engine/batch/bounds.h"
#include "engine/kernels/edge_key.h"
#include "engine/kernels/indexed_rows.h"
#include "engine/sample/seeds.h"
#include "storage/base/fail.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {

SubgraphBounds::SubgraphBounds(const Graph& graph, const InputList& list, uint64_t threads)
    : hops_(list.options.fanout.size()),
      shift_(EdgeKeys(graph.info().nodes).shift()),
      most_nodes_(std::min(list.most_seeds(), graph.info().nodes)),
      threads_(threads) {
  const DatasetInfo& info = graph.info();
  const auto words = ChargeFor<uint64_t>;
  const uint64_t edge_columns = graph.weights().width + graph.relations().width;
  const std::span<const int> fanout = list.options.fanout;
  const bool ids = list.options.edge_ids;
  uint64_t frontier = most_nodes_;
  uint64_t kept = Batch::BookkeepingBytes(hops_) + InputSeeds::Footprint(list);
  if (list.links()) kept += words(list.most_seeds()) + ChargeFor<uint32_t>(list.most_seeds());
  for (const int& size : fanout) {
    const uint64_t drawn = HopBound(graph.edges().degrees, frontier, {size}).drawn;
    const uint64_t before = std::exchange(most_nodes_, std::min(info.nodes, most_nodes_ + drawn));
    if (std::max(drawn, most_nodes_) >= node_limit()) {
      Fail(ErrorKind::kUsage,
           "a hop could have {} edges, and the limit is {}; lower the batch size or the fan-out",
           drawn, node_limit());
    }
    most_edges_ = std::min(info.edges, most_edges_ + drawn);
    const uint64_t next = &size == &fanout.back() ? 0 : std::min(info.nodes, drawn);
    const uint64_t block = ChargeFor<uint32_t>(drawn) + ChargeFor<uint32_t>(frontier + 1) +
                           ChargeFor<uint32_t>(frontier);
    const uint64_t drawing = words(before) + words(frontier) + words(2 * frontier) + words(drawn) +
                             (edge_columns > 0 && !ids ? words(drawn) : 0);
    const uint64_t grown = block + words(most_nodes_) + words(next);
    kept += (edge_columns * ChargeFor<float>(drawn)) + (ids ? words(drawn) : 0);
    each_ = std::max(each_, kept + std::max(drawing, grown));
    growing_ = std::max(growing_, kept + drawing + grown);
    kept += block;
    frontier = next;
  }
}

std::vector<Batch> SubgraphSampler::SampleInnerHops(Range positions) {
  ThreadPool& pool = scanner_.resources().pool;
  std::vector<InputSeeds> seeds = ReadInputSeeds(scanner_, graph_, list_, order_, positions);
  std::vector<Batch> batches(positions.size());
  pool.ParallelFor(batches.size(), [&](size_t i, int) {
    batches[i].index = positions.begin + i;
    PlaceSeeds(std::move(seeds[i]), batches[i]);
  });
  for (size_t hop = 0; hop < list_.options.fanout.size(); ++hop) SampleHop(batches, hop);
  if (list_.links())
    pool.ParallelFor(batches.size(), [&](size_t i, int) { DropOwnLinks(batches[i]); });
  return batches;
}

void SubgraphSampler::PlaceSeeds(InputSeeds seeds, Batch& batch) const {
  BufferManager& memory = scanner_.resources().memory;
  const int shift = EdgeKeys(graph_.info().nodes).shift();
  if (list_.links()) {
    batch.seeds.nodes = std::move(seeds.nodes);
    StartFrontier(memory, batch);
    batch.seeds.nodes = {};
  } else {
    batch.frontier = std::move(seeds.nodes);
  }
  const BatchArray<NodeId>& nodes = batch.frontier;
  const BatchArray<uint64_t>& keys = batch.input().keys =
      memory.AllocateArray<uint64_t>(nodes.size(), "seeds");
  for (size_t place = 0; place < nodes.size(); ++place)
    keys[place] = (nodes[place] << shift) | place;
  SortKeys(keys.span());
  std::ranges::transform(keys, nodes.begin(), [&](uint64_t key) { return key >> shift; });
}

// Both ends of a link are seeds, so only the first hop can draw it, and it has added no node.
void SubgraphSampler::DropOwnLinks(Batch& batch) const {
  const IndexedRows pairs(32);
  const uint64_t inputs = order_.SizeOf(batch.index);
  const uint32_t* const sources = batch.seeds.rows.data();
  const uint32_t* const destinations = sources + list_.Sources(inputs);
  const auto links = scanner_.resources().memory.AllocateArray<uint64_t>(2 * inputs, "seeds");
  for (size_t i = 0; i < inputs; ++i) {
    links[i] = pairs.Pack(sources[i], destinations[i]);
    links[inputs + i] = pairs.Pack(destinations[i], sources[i]);
  }
  SortKeys(links.span());
  Block& block = batch.hops.front().front();
  const auto each_array = [&](const auto& visit) {
    visit(block.indices);
    if (!block.edge_weights.empty()) visit(block.edge_weights);
    if (!block.edge_relations.empty()) visit(block.edge_relations);
    if (!block.edge_positions.empty()) visit(block.edge_positions);
  };
  uint32_t kept = 0;
  for (size_t d = 0, edge = 0; d < block.own_rows.size(); ++d) {
    for (; edge < block.indptr[d + 1]; ++edge) {
      if (std::ranges::binary_search(links, pairs.Pack(block.indices[edge], block.own_rows[d])))
        continue;
      each_array([&](const auto& values) { values[kept] = values[edge]; });
      ++kept;
    }
    block.indptr[d + 1] = kept;
  }
  each_array([&](auto& values) { values.Truncate(kept); });
}

void SubgraphSampler::SampleHop(std::span<Batch> batches, size_t hop) {
  struct Drawn {
    Array<uint64_t> bounds;
    Array<uint64_t> sources;
    Array<uint64_t> positions;
    Block block;
  };
  BufferManager& memory = scanner_.resources().memory;
  const bool has_edges = graph_.info().edges > 0;
  const bool ids = list_.options.edge_ids;
  const int fanout = list_.options.fanout[hop];
  std::vector<Drawn> drawn(batches.size());
  std::vector<SampleRequest> requests;
  for (size_t i = 0; i < batches.size(); ++i) {
    const std::span<const NodeId> nodes = batches[i].frontier.span();
    drawn[i].bounds = memory.AllocateArray<uint64_t>(has_edges ? 2 * nodes.size() : 0, "sampling");
    requests.push_back({order_.HopKey(batches[i].index, hop), nodes, drawn[i].bounds.span()});
  }
  const auto make_room = [&](size_t i) {
    const uint64_t edges = requests[i].SampleSizes(fanout);
    drawn[i].sources = memory.AllocateArray<uint64_t>(edges, "sampled edges");
    requests[i].sources = drawn[i].sources.span();
    if (!ids && !graph_.weights().readable() && !graph_.relations().readable()) return;
    drawn[i].positions = memory.AllocateArray<uint64_t>(edges, "sampled edges");
    requests[i].positions = drawn[i].positions.data();
  };
  if (has_edges) {
    StoredAdjacency(scanner_, graph_, {0, graph_.info().nodes}).Draw(requests, {fanout}, make_room);
  }
  const auto read = [&]<typename T>(const Column& column, BatchArray<T> Block::* values) {
    if (!column.readable()) return;
    std::vector<RowList> lists;
    for (Drawn& one : drawn) {
      one.block.*values = memory.AllocateArray<T>(one.positions.size(), "sampled edges");
      lists.push_back({one.positions.span(), (one.block.*values).data()});
    }
    GatherRows(scanner_, column.file(), sizeof(T), sizeof(T), lists);
  };
  read(graph_.weights(), &Block::edge_weights);
  read(graph_.relations(), &Block::edge_relations);
  scanner_.resources().pool.ParallelFor(batches.size(), [&](size_t i, int) {
    Drawn own = std::move(drawn[i]);
    if (ids) own.block.edge_positions = std::move(own.positions);
    AddBlock(requests[i], std::move(own.block), batches[i]);
  });
}

// Sorting the hop's sources, and merging them with the nodes so far, finds the new ones.
void SubgraphSampler::AddBlock(const SampleRequest& request, Block block, Batch& batch) const {
  BufferManager& memory = scanner_.resources().memory;
  const int shift = EdgeKeys(graph_.info().nodes).shift();
  const uint64_t mask = (uint64_t{1} << shift) - 1;
  const size_t hop = batch.hops.size();
  const size_t destinations = request.nodes.size();
  const std::span<uint64_t> drawn = request.sources;
  const std::span<const uint64_t> known = batch.input().keys.span();
  block.indptr = memory.AllocateArray<uint32_t>(destinations + 1, "sampled edges");
  block.indices = memory.AllocateArray<uint32_t>(drawn.size(), "sampled edges");
  block.own_rows = memory.AllocateArray<uint32_t>(destinations, "sampled edges");
  block.indptr[0] = 0;
  for (size_t d = 0; d < destinations; ++d) {
    block.own_rows[d] = hop == 0 ? known[d] & mask : known.size() - destinations + d;
    block.indptr[d + 1] = block.indptr[d] + request.SampleSize(d, list_.options.fanout[hop]);
  }
  for (size_t edge = 0; edge < drawn.size(); ++edge) drawn[edge] = (drawn[edge] << shift) | edge;
  SortKeys(drawn);

  // The new nodes gather at the front of `drawn`.
  size_t added = 0;
  size_t passed = 0;
  for (const uint64_t key : drawn) {
    const NodeId node = key >> shift;
    while (passed < known.size() && known[passed] >> shift < node) ++passed;
    const bool old = passed < known.size() && known[passed] >> shift == node;
    if (!old && (added == 0 || drawn[added - 1] >> shift != node)) {
      drawn[added] = (node << shift) | (known.size() + added);
      ++added;
    }
    block.indices[key & mask] = (old ? known[passed] : drawn[added - 1]) & mask;
  }
  auto keys = memory.AllocateArray<uint64_t>(known.size() + added, "sampled nodes");
  std::ranges::merge(known, drawn.first(added), keys.begin());
  auto nodes = memory.AllocateArray<NodeId>(hop + 1 < list_.options.fanout.size() ? added : 0,
                                            "sampled nodes");
  std::ranges::transform(drawn.first(nodes.size()), nodes.begin(),
                         [&](uint64_t key) { return key >> shift; });
  batch.input().keys = std::move(keys);
  batch.frontier = std::move(nodes);
  batch.hops.emplace_back().push_back(std::move(block));
}

}  // namespace sluice
