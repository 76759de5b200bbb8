#include "engine/partition/stored_graph.h"

#include "storage/scan/gather.h"

namespace sluice::partition {
namespace {

constexpr double kDefaultImbalance = 0.03;

bool WeighsEdges(const DatasetInfo& info, const PartitionOptions& options) {
  return options.balance_edges && info.edges > 0;
}

// Visits a file of nodes in pieces, each checked against the node count.
void ScanNodes(const Job& job, const BlockFile& file,
               const std::function<void(std::span<const Node>)>& visit) {
  job.scanner.Scan(file, BlockSet({0, file.bytes()}), [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      const std::span nodes(reinterpret_cast<const Node*>(piece.bytes.data()),
                            (std::min(piece.end(), file.bytes()) - piece.offset) / sizeof(Node));
      const auto limit = static_cast<Node>(job.sizes.nodes);
      uint32_t outside = 0;
      for (const Node node : nodes) outside += node >= limit ? 1 : 0;
      if (outside > 0) FailOutOfRange(file);
      visit(nodes);
    }
  });
}

// Checks that the lists follow one another, and that none is longer than the manifest says.
void CheckOffsets(const Job& job, const BlockFile& file, const DatasetInfo& info) {
  uint64_t last = 0;
  bool sound = file.bytes() == (info.nodes + 1) * sizeof(uint64_t);
  job.scanner.Scan(file, BlockSet({0, file.bytes()}), [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      const std::span offsets(
          reinterpret_cast<const uint64_t*>(piece.bytes.data()),
          (std::min(piece.end(), file.bytes()) - piece.offset) / sizeof(uint64_t));
      if (sound && piece.offset == 0) sound = offsets[0] == 0;
      for (const uint64_t offset : offsets) {
        sound &= offset - std::exchange(last, offset) <= info.max_degree && offset <= info.edges;
      }
    }
  });
  if (!sound || last != info.edges) FailOutOfRange(file);
}

}  // namespace

bool IsSimple(const DatasetInfo& info) { return info.undirected && info.relations == 0; }

Level StoredLevel(const Job& job, const Graph& dataset) {
  CheckOffsets(job, *dataset.adjacency().offsets.stored, dataset.info());
  ScanNodes(job, dataset.adjacency().neighbours.file(), [](std::span<const Node>) {});
  return {.nodes = dataset.info().nodes,
          .links = dataset.info().edges,
          .max_degree = dataset.info().max_degree,
          .offsets = dataset.adjacency().offsets.stored,
          .lists = dataset.adjacency().neighbours.stored};
}

void ForEachInSplit(const Pager& pager, const Graph& dataset, Split split, Use use,
                    const std::function<void(Node)>& visit) {
  if (SplitSize(dataset.info(), split) == 0) return;
  ScanNodes(pager.job(), dataset.split(split).file(), [&](std::span<const Node> nodes) {
    pager.PickEach(nodes, {use}, std::identity(), visit);
  });
}

Balance BalanceOf(const DatasetInfo& info, const PartitionOptions& options, uint32_t parts) {
  Weight total = {info.nodes, 0, 0};
  size_t constraints = 1;
  if (WeighsEdges(info, options)) total[constraints++] = info.edges;
  if (options.balance_train) total[constraints++] = info.train;
  return Balance::Of(constraints, total, parts, options.imbalance.value_or(kDefaultImbalance));
}

uint64_t WeighFootprint(const Sizes& sizes) {
  return WeightedGraph::Footprint(sizes, WeightedGraph::Holding::kNever,
                                  {.all = {NodeMarks::kBits}});
}

Saved WeighNodes(const Job& job, const Graph& dataset, const PartitionOptions& options,
                 const Level& stored) {
  if (job.balance.constraints == 1) return nullptr;
  WeightedGraph graph(job, stored, WeightedGraph::Holding::kNever,
                      WeighFootprint(LevelSizes(job, stored)));
  Pager& pager = graph.pager();
  NodeMarks train(pager, stored.nodes, Visits::kAtRandom);
  if (options.balance_train) {
    ForEachInSplit(pager, dataset, Split::kTrain, Writes(train),
                   [&](Node node) { train.Add(node); });
  }
  BlockFileWriter writer(job.resources, Job::kWriteBufferBytes);
  pager.Sweep(stored.nodes, {Reads(train), Reads(graph.offsets())}, [&](Range range) {
    for (Node node = range.begin; node < range.end; ++node) {
      writer.AppendValue(uint64_t{1});
      if (WeighsEdges(dataset.info(), options)) {
        // A hub that no part has room for fills one, and the others are balanced without it.
        writer.AppendValue(std::min(graph.degree(node), job.balance.most[1]));
      }
      if (options.balance_train) writer.AppendValue(uint64_t{train.Contains(node)});
    }
  });
  return writer.FinishAndOpen();
}

}  // namespace sluice::partition
