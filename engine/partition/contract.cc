#include "engine/partition/contract.h"

#include <bit>

#include "engine/partition/tally.h"
#include "storage/sort/external_sorter.h"

namespace sluice::partition {
namespace {

constexpr uint64_t kMostKeyBytes = sizeof(WideKey);

// The runs of a sort grow in number with the graph, and it merges them in one pass if it has the
// room for their buffers.
uint64_t MergeBytes(const Pager& pager) { return std::min(pager.room(), 8 * pager.sizes().nodes); }

// Takes links in ascending order, and merges repeats.
class LevelWriter {
 public:
  static uint64_t Footprint() { return 2 * BlockFileWriter::Footprint(Job::kWriteBufferBytes); }

  LevelWriter(const Job& job, Node nodes, bool weighted)
      : level_{.nodes = nodes, .weighted = weighted},
        offsets_(job.resources, Job::kWriteBufferBytes),
        lists_(job.resources, Job::kWriteBufferBytes) {
    offsets_.AppendValue(uint64_t{0});
  }

  void Add(Node from, Node to, uint32_t weight) {
    if (from != from_ || to != link_[0]) {
      WriteLink();
      while (from_ < from) EndList();
      link_ = {to, 0};
    }
    link_[1] = SaturatingSum(link_[1], weight);
  }

  Level Finish() {
    WriteLink();
    while (from_ < level_.nodes) EndList();
    level_.offsets = offsets_.FinishAndOpen();
    level_.lists = lists_.FinishAndOpen();
    return level_;
  }

 private:
  void WriteLink() {
    if (link_[1] == 0) return;
    ++level_.links;
    if (!level_.weighted) {
      lists_.AppendValue(link_[0]);
      return;
    }
    lists_.AppendValue(link_);
    level_.heaviest_link = std::max(level_.heaviest_link, link_[1]);
  }

  void EndList() {
    level_.max_degree = std::max(level_.max_degree, level_.links - list_start_);
    offsets_.AppendValue(list_start_ = level_.links);
    ++from_;
  }

  Level level_;
  BlockFileWriter offsets_;
  BlockFileWriter lists_;
  Node from_ = 0;
  std::array<uint32_t, 2> link_ = {kNone, 0};  // The open link's node and weight.
  uint64_t list_start_ = 0;
};

// A key is two clusters of `node_bits` each, above a weight.
template <typename Key>
Level SortLinks(const Job& job, WeightedGraph& graph, const NodeArray<Node>& map, Node clusters,
                int node_bits, int weight_bits) {
  ExternalSorter<Key> sorter(job.resources, job.sizes.sort_bytes(), graph.level().links);
  std::vector<ClusterTally> tallies = TallyForEachThread<ClusterTally>(job);
  const auto pack = [&](Node node, List list, int worker, const auto& emit) {
    const Node from = map[node];
    const auto count = [&](List some) {
      tallies[worker].Count(
          some, [&](Node other) { return map[other]; },
          [&](Node to, uint32_t weight) {
            emit((((Key{from} << node_bits) | to) << weight_bits) | weight, to != from);
          });
    };
    if (list.size() <= ClusterTally::kMostClusters) return count(list);
    for (size_t done = 0; done < list.size(); done += ClusterTally::kMostClusters) {
      count(list.Slice(done, ClusterTally::kMostClusters));
    }
  };
  const Array<Key> keys = job.NewArray<Key>(graph.pager().sizes().WindowLinks(1));
  graph.Scan({.around = {Reads(map)}}, [&](const Batch& batch) {
    if (batch.is_long()) {
      for (uint64_t done = 0; done < batch.links(); done += job.sizes.grain.batch_links) {
        pack(batch.begin, batch[batch.begin].PieceAt(done), 0, [&](Key key, bool keep) {
          if (keep) sorter.Add(key);
        });
      }
      return;
    }
    std::vector<std::span<const Key>> packed(batch.slices());
    job.resources.pool.ParallelFor(packed.size(), [&](size_t index, int worker) {
      const Batch slice = batch.Slice(index);
      Key* const first = keys.data() + (batch.offset(slice.begin) - batch.offset(batch.begin));
      Key* end = first;
      slice.ForEach(map.table(), [&](Node node, List list) {
        pack(node, list, worker, [&](Key key, bool keep) {
          *end = key;
          end += keep ? 1 : 0;
        });
      });
      packed[index] = {first, end};
    });
    for (const std::span<const Key> some : packed) sorter.Add(some);
  });

  LevelWriter writer(job, clusters, /*weighted=*/true);
  const auto low = [](Key key, int bits) { return static_cast<uint32_t>(key % (Key{1} << bits)); };
  const auto write = [&](std::span<const Key> sorted) {
    for (const Key key : sorted) {
      writer.Add(key >> (weight_bits + node_bits), low(key >> weight_bits, node_bits),
                 low(key, weight_bits));
    }
  };
  sorter.Finish(write, MergeBytes(graph.pager()));
  return writer.Finish();
}

// Calls visit(node, its cluster) in order. `of_nodes` is held, and `of_clusters` is picked.
template <typename Visit>
void ForEachMember(Pager& pager, const Clustering& clustering, Use of_nodes, Use of_clusters,
                   const Visit& visit) {
  const NodeArray<Node> map(pager, pager.sizes().nodes, Visits::kInOrder, clustering.map);
  pager.Sweep(map.nodes(), {Reads(map), of_nodes}, [&](Range range) {
    const auto list = [&](Selection& clusters) {
      for (const Node cluster : map[range]) clusters.Add(cluster);
    };
    pager.Pick({of_clusters}, range.size(), list, [&] {
      for (Node node = range.begin; node < range.end; ++node) visit(node, map[node]);
    });
  });
}

uint64_t ContractWeightsFootprint(const Sizes& sizes) {
  return Pager::Footprint(sizes, {kBitsOf<Node>, sizes.weight_bits(), sizes.weight_bits()});
}

Saved ContractWeights(const Job& job, const Level& fine, const Clustering& clustering) {
  const Sizes sizes = LevelSizes(job, fine);
  Pager pager(job, sizes, ContractWeightsFootprint(sizes));
  NodeWeights sums(pager, clustering.clusters, Visits::kAtRandom);
  const NodeWeights weights =
      fine.node_weights ? NodeWeights(pager, fine.nodes, Visits::kInOrder, fine.node_weights)
                        : NodeWeights();
  ForEachMember(pager, clustering, Reads(weights), Writes(sums),
                [&](Node node, Node cluster) { sums.Increase(cluster, weights[node]); });
  return sums.Save(pager);
}

uint64_t ContractLinksFootprint(const Sizes& sizes) {
  return WeightedGraph::Footprint(sizes, WeightedGraph::Holding::kNever,
                                  {.all = {kBitsOf<Node>}, .around = {kBitsOf<Node>}}) +
         LevelWriter::Footprint() + sizes.sort_bytes() +
         (sizes.threads * ClusterTally::Footprint()) +
         BufferManager::Charge(sizes.WindowLinks(1) * kMostKeyBytes);
}

Level ContractLinks(const Job& job, const Level& fine, const Clustering& clustering) {
  WeightedGraph graph(job, fine, WeightedGraph::Holding::kNever,
                      ContractLinksFootprint(LevelSizes(job, fine)));
  const NodeArray<Node> map(graph.pager(), fine.nodes, Visits::kAtRandom, clustering.map);
  const Node clusters = clustering.clusters;
  const uint64_t most_merged = std::min<uint64_t>(fine.max_degree, ClusterTally::kMostClusters);
  const int node_bits = std::bit_width(clusters);
  const int weight_bits = std::min<int>(std::bit_width(most_merged * fine.heaviest_link), 32);
  return (2 * node_bits) + weight_bits <= 64
             ? SortLinks<uint64_t>(job, graph, map, clusters, node_bits, weight_bits)
             : SortLinks<WideKey>(job, graph, map, clusters, node_bits, weight_bits);
}

}  // namespace

uint64_t ContractFootprint(const Sizes& sizes) {
  return std::max(ContractLinksFootprint(sizes), ContractWeightsFootprint(sizes));
}

Level Contract(const Job& job, const Level& fine, const Clustering& clustering) {
  Level level = ContractLinks(job, fine, clustering);
  level.node_weights = ContractWeights(job, fine, clustering);
  return level;
}

uint64_t ProjectFootprint(const Sizes& sizes) {
  return Pager::Footprint(sizes, {kBitsOf<Node>, kBitsOf<Part>, kBitsOf<Part>});
}

Saved ContractParts(const Job& job, const Level& fine, const Clustering& clustering, Saved parts) {
  const Sizes sizes = LevelSizes(job, fine);
  Pager pager(job, sizes, ProjectFootprint(sizes));
  NodeArray<Part> of_clusters(pager, clustering.clusters, Visits::kAtRandom);
  const NodeArray<Part> of_nodes(pager, fine.nodes, Visits::kInOrder, std::move(parts));
  ForEachMember(pager, clustering, Reads(of_nodes), Writes(of_clusters),
                [&](Node node, Node cluster) { of_clusters[cluster] = of_nodes[node]; });
  return of_clusters.Save(pager);
}

Saved ProjectParts(const Job& job, const Level& fine, const Clustering& clustering, Saved parts) {
  const Sizes sizes = LevelSizes(job, fine);
  Pager pager(job, sizes, ProjectFootprint(sizes));
  const NodeArray<Part> of_clusters(pager, clustering.clusters, Visits::kAtRandom,
                                    std::move(parts));
  NodeArray<Part> of_nodes(pager, fine.nodes, Visits::kInOrder);
  ForEachMember(pager, clustering, Writes(of_nodes), Reads(of_clusters),
                [&](Node node, Node cluster) { of_nodes[node] = of_clusters[cluster]; });
  return of_nodes.Save(pager);
}

uint64_t SymmetriseFootprint(const Sizes& sizes) {
  return WeightedGraph::Footprint(sizes, WeightedGraph::Holding::kNever, {}) +
         LevelWriter::Footprint() + sizes.sort_bytes();
}

Level Symmetrise(const Job& job, const Level& level) {
  WeightedGraph graph(job, level, WeightedGraph::Holding::kNever,
                      SymmetriseFootprint(LevelSizes(job, level)));
  ExternalSorter<uint64_t> sorter(job.resources, job.sizes.sort_bytes(), 2 * graph.level().links);
  graph.ForEachLink([&](uint64_t node, uint64_t neighbour, uint32_t) {
    if (node == neighbour) return;
    sorter.Add((node << 32) | neighbour);
    sorter.Add((neighbour << 32) | node);
  });
  LevelWriter writer(job, graph.nodes(), /*weighted=*/false);
  const auto write = [&](std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) writer.Add(key >> 32, static_cast<Node>(key), 1);
  };
  sorter.Finish(write, MergeBytes(graph.pager()));
  return writer.Finish();
}

}  // namespace sluice::partition
