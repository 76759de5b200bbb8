#include "engine/partition/contract.h"

#include <bit>

#include "engine/partition/tally.h"
#include "storage/sort/external_sorter.h"

namespace sluice::partition {
namespace {

constexpr uint64_t kMostKeyBytes = sizeof(WideKey);

// The runs of a sort grow in number with the graph. Clustering has just freed more than this.
uint64_t MergeBytes(uint64_t nodes) { return 2 * nodes * sizeof(Node); }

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
Level ContractLinks(const Job& job, WeightedGraph& graph, std::span<const Node> map, Node clusters,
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
  const Array<Key> keys = job.NewArray<Key>(std::min(graph.level().links, Batch::kMostLinks));
  graph.Scan(nullptr, [&](const Batch& batch) {
    if (batch.links() > keys.size()) {
      pack(batch.begin, batch[batch.begin], 0, [&](Key key, bool keep) {
        if (keep) sorter.Add(key);
      });
      return;
    }
    std::vector<std::span<const Key>> packed(batch.slices());
    job.resources.pool.ParallelFor(packed.size(), [&](size_t index, int worker) {
      const Batch slice = batch.Slice(index);
      Key* const first = keys.data() + (batch.offsets[slice.begin] - batch.offsets[batch.begin]);
      Key* end = first;
      slice.ForEach(map, [&](Node node, List list) {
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
  sorter.Finish(write, MergeBytes(graph.nodes()));
  return writer.Finish();
}

std::unique_ptr<BlockFile> ContractWeights(const Job& job, const WeightedGraph& graph,
                                           std::span<const Node> map, Node clusters) {
  const size_t constraints = job.balance.constraints;
  const Array<uint64_t> sums = job.NewArray<uint64_t>(clusters * constraints, 0);
  for (Node node = 0; node < graph.nodes(); ++node) {
    const Weight weight = graph.weights()[node];
    for (size_t i = 0; i < constraints; ++i) sums[(map[node] * constraints) + i] += weight[i];
  }
  return job.Save(sums.span());
}

}  // namespace

uint64_t ContractFootprint(const Sizes& sizes, uint64_t clusters) {
  const uint64_t links =
      sizes.sort_bytes() + MergeBytes(sizes.nodes) + (sizes.threads * ClusterTally::Footprint()) +
      BufferManager::Charge(std::min(sizes.links, Batch::kMostLinks) * kMostKeyBytes);
  return LevelWriter::Footprint() +
         std::max(links, ChargeFor<uint64_t>(clusters * sizes.constraints));
}

Level Contract(const Job& job, WeightedGraph& graph, std::span<const Node> map, Node clusters) {
  const Level& fine = graph.level();
  const uint64_t most_merged = std::min<uint64_t>(fine.max_degree, ClusterTally::kMostClusters);
  const int node_bits = std::bit_width(clusters);
  const int weight_bits = std::min<int>(std::bit_width(most_merged * fine.heaviest_link), 32);
  Level level = (2 * node_bits) + weight_bits <= 64
                    ? ContractLinks<uint64_t>(job, graph, map, clusters, node_bits, weight_bits)
                    : ContractLinks<WideKey>(job, graph, map, clusters, node_bits, weight_bits);
  level.node_weights = ContractWeights(job, graph, map, clusters);
  return level;
}

uint64_t SymmetriseFootprint(const Sizes& sizes) {
  return LevelWriter::Footprint() + sizes.sort_bytes();
}

Level Symmetrise(const Job& job, WeightedGraph& graph) {
  ExternalSorter<uint64_t> sorter(job.resources, job.sizes.sort_bytes(), 2 * graph.level().links);
  graph.ForEachLink([&](uint64_t node, uint64_t neighbour, uint32_t) {
    if (node == neighbour) return;
    sorter.Add((node << 32) | neighbour);
    sorter.Add((neighbour << 32) | node);
  });
  LevelWriter writer(job, graph.nodes(), /*weighted=*/false);
  sorter.Finish([&](std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) writer.Add(key >> 32, static_cast<Node>(key), 1);
  });
  return writer.Finish();
}

}  // namespace sluice::partition
