// Edges come in random chunks. METIS bisects the first. In each later one, every node that it
// touches counts its neighbours on each side, averages that with its stored counts, and takes the
// side with the higher score if that has room, or else the emptier side.
#include "engine/partition/grem.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "engine/partition/bisect.h"
#include "engine/partition/edge_stream.h"
#include "engine/partition/initial.h"
#include "storage/sort/key_sort.h"

namespace sluice::partition {
namespace {

constexpr uint8_t kUnseen = 2;
constexpr size_t kPrefetchDistance = 16;

using Scores = std::array<float, 2>;

uint64_t ChunkLinks(const Sizes& sizes) {
  return std::min({sizes.links, sizes.chunk_links, SmallGraph::kMostLinks});
}

class Splitter {
 public:
  Splitter(const Job& job, const Level& graph, Revision revision, std::span<Part> parts)
      : job_(job),
        revision_(revision),
        parts_(parts),
        weights_(WeightsOf(job, graph)),
        members_(job.NewArray<Node>(graph.nodes)),
        sides_(job.NewArray<uint8_t>(graph.nodes)),
        scores_(job.NewArray<Scores>(graph.nodes)),
        places_(job.NewArray<int32_t>(graph.nodes)),
        chunk_(job.NewArray<Pair>(ChunkLinks(job.sizes))) {
    std::iota(members_.begin(), members_.end(), 0);
  }

  void Run(std::unique_ptr<BlockFile> edges) {
    Split(members_.span(), std::move(edges), 0, job_.sizes.parts, job_.key);
  }

 private:
  // `edges` are those among `members`, which are to fill `count` parts from `first` on.
  void Split(std::span<Node> members, std::unique_ptr<BlockFile> edges, Part first, uint32_t count,
             RandomKey key) {
    if (count == 1 || members.empty()) {
      for (const Node node : members) parts_[node] = first;
      job_.resources.monitor.Report({"bisecting", "parts", first + count, job_.sizes.parts});
      return;
    }
    const std::array counts = {count / 2, count - (count / 2)};
    Start(members, counts);
    const uint64_t chunk_bytes = chunk_.size() / 2 * sizeof(Pair);
    for (uint64_t offset = 0; offset < edges->bytes(); offset += chunk_bytes) {
      const auto links = ReadChunk(*edges, offset, std::min(chunk_bytes, edges->bytes() - offset));
      const bool samples_whole_graph = count == job_.sizes.parts && chunk_bytes < edges->bytes();
      offset == 0 ? Seed(links, samples_whole_graph, key) : Revise(links);
    }
    for (const Node node : members) {
      if (sides_[node] == kUnseen) Place(node, Emptier());
    }
    std::array<std::unique_ptr<BlockFile>, 2> inner;
    if (count > 2) inner = InnerEdges(*edges);
    edges.reset();
    const auto right = std::ranges::partition(members, [&](Node n) { return sides_[n] == 0; });
    Split(members.first(members.size() - right.size()), std::move(inner[0]), first, counts[0],
          key.With(0));
    Split(right, std::move(inner[1]), first + counts[0], counts[1], key.With(1));
  }

  void Start(std::span<const Node> members, const std::array<uint32_t, 2>& counts) {
    Weight total{};
    for (const Node node : members) {
      sides_[node] = kUnseen;
      Add(total, weights_[node]);
    }
    const uint32_t count = counts[0] + counts[1];
    share_ = static_cast<double>(counts[0]) / count;
    imbalance_ = ImbalanceOfBisection(total[0], job_.balance.most[0], count);
    loads_ = {};
    for (size_t i = 0; i < job_.balance.constraints; ++i) {
      const double each = (1 + ImbalanceOfBisection(total[i], job_.balance.most[i], count)) *
                          static_cast<double>(total[i]) / count;
      for (const int side : {0, 1}) {
        most_[side][i] =
            std::min<uint64_t>(std::ceil(each * counts[side]), job_.balance.most[i] * counts[side]);
      }
    }
  }

  // Reads a chunk, and returns both links of each of its edges, sorted.
  std::span<const Pair> ReadChunk(const BlockFile& edges, uint64_t offset, uint64_t bytes) {
    const size_t count = bytes / sizeof(Pair);
    job_.scanner.Read(edges, offset, std::as_writable_bytes(chunk_.span().first(count)));
    for (size_t i = 0; i < count; ++i) chunk_[count + i] = std::rotl(chunk_[i], 32);
    SortKeys(job_.resources.pool, chunk_.span().first(2 * count));
    job_.Hold(2 * count);
    return chunk_.span().first(2 * count);
  }

  // Calls visit(node, its neighbours on each side), by the sides as they then are.
  template <typename Visit>
  void ForEachNode(std::span<const Pair> links, const Visit& visit) {
    for (size_t i = 0; i < links.size();) {
      const Node node = First(links[i]);
      std::array<uint32_t, 3> counts{};
      for (; i < links.size() && First(links[i]) == node; ++i) {
        __builtin_prefetch(
            &sides_[Second(links[std::min(i + kPrefetchDistance, links.size() - 1)])]);
        ++counts[sides_[Second(links[i])]];
      }
      visit(node, Scores{static_cast<float>(counts[0]), static_cast<float>(counts[1])});
    }
  }

  // METIS deals the pieces of a chunk to the sides whole, and cannot know which of them are
  // neighbours. Later chunks move single nodes, so the sides stay a patchwork of those pieces.
  void WarnIfInPieces(const SmallGraph& chunk, std::span<int32_t> spare) const {
    const Components pieces = FindComponents(chunk, spare);
    if (2 * pieces.largest >= spare.size()) return;
    job_.resources.monitor.Notice(fmt::format(
        "grem's first chunk falls into {} unconnected pieces, so it shows little of the graph's "
        "shape and the cut may be poor; raise --chunk, add --refine, or use --method multilevel",
        pieces.count));
  }

  void Seed(std::span<const Pair> links, bool check_pieces, RandomKey key) {
    const Array<int32_t> offsets =
        job_.NewArray<int32_t>(std::min(links.size(), sides_.size()) + 1);
    int32_t nodes = 0;
    for (size_t i = 0; i < links.size(); ++i) {
      if (i > 0 && First(links[i]) == First(links[i - 1])) continue;
      places_[First(links[i])] = nodes;
      offsets[nodes++] = static_cast<int32_t>(i);
    }
    offsets[nodes] = static_cast<int32_t>(links.size());
    const Array<int32_t> neighbours = job_.NewArray<int32_t>(links.size());
    for (size_t i = 0; i < links.size(); ++i) neighbours[i] = places_[Second(links[i])];
    const Array<int32_t> sides = job_.NewArray<int32_t>(nodes);
    const SmallGraph chunk{offsets.span().first(nodes + 1), neighbours.span()};
    if (check_pieces) WarnIfInPieces(chunk, sides.span());
    Bisect(job_, chunk, {.share = share_, .imbalance = imbalance_, .key = key}, sides.span());
    for (int32_t i = 0; i < nodes; ++i) PlaceIfRoom(First(links[offsets[i]]), sides[i]);
    ForEachNode(links, [&](Node node, const Scores& counts) { scores_[node] = counts; });
  }

  void Revise(std::span<const Pair> links) {
    ForEachNode(links, [&](Node node, const Scores& counts) {
      Scores& scores = scores_[node];
      if (sides_[node] == kUnseen) {
        scores = counts;
      } else if (revision_ == Revision::kRevise) {
        scores = {(scores[0] + counts[0]) / 2, (scores[1] + counts[1]) / 2};
        Subtract(loads_[sides_[node]], weights_[node]);
      } else {
        return;
      }
      if (scores[0] == scores[1]) {
        Place(node, Emptier());
      } else {
        PlaceIfRoom(node, scores[1] > scores[0] ? 1 : 0);
      }
    });
  }

  int Emptier() const {
    const auto fill = [&](int side) {
      double most = 0;
      for (size_t i = 0; i < job_.balance.constraints; ++i) {
        const auto room = static_cast<double>(std::max<uint64_t>(most_[side][i], 1));
        most = std::max(most, static_cast<double>(loads_[side][i]) / room);
      }
      return most;
    };
    return fill(1) < fill(0) ? 1 : 0;
  }

  void Place(Node node, int side) {
    sides_[node] = side;
    Add(loads_[side], weights_[node]);
  }

  void PlaceIfRoom(Node node, int side) {
    Place(node, Fits(loads_[side], weights_[node], most_[side]) ? side : Emptier());
  }

  std::array<std::unique_ptr<BlockFile>, 2> InnerEdges(const BlockFile& edges) const {
    std::array<BlockFileWriter, 2> writers = {
        BlockFileWriter(job_.resources, Job::kWriteBufferBytes),
        BlockFileWriter(job_.resources, Job::kWriteBufferBytes)};
    ForEachEdge(job_, edges, "", sides_.span(), [&](Node u, Node v) {
      if (sides_[u] == sides_[v]) writers[sides_[u]].AppendValue(PairOf(u, v));
    });
    return {writers[0].FinishAndOpen(), writers[1].FinishAndOpen()};
  }

  const Job& job_;
  Revision revision_;
  std::span<Part> parts_;
  NodeWeights weights_;
  Array<Node> members_;
  Array<uint8_t> sides_;
  Array<Scores> scores_;
  Array<int32_t> places_;  // Each node's index among the nodes of the first chunk.
  Array<Pair> chunk_;
  // Each side's load and limit in the bisection under way.
  std::array<Weight, 2> loads_{};
  std::array<Weight, 2> most_{};
  double share_ = 0;
  double imbalance_ = 0;
};

}  // namespace

Needs GremNeeds(const Sizes& sizes) {
  const uint64_t links = ChunkLinks(sizes);
  const uint64_t seeded = std::min(sizes.nodes, links);
  const uint64_t splitter = WeightsFootprint(sizes) + (2 * sizes.PerNode<Node>()) +
                            sizes.PerNode<uint8_t>() + sizes.PerNode<Scores>() +
                            ChargeFor<Pair>(links) + ChargeFor<int32_t>(links) +
                            (2 * ChargeFor<int32_t>(seeded + 1)) +
                            (2 * BlockFileWriter::Footprint(Job::kWriteBufferBytes));
  const Needs shuffle = ShuffleNeeds(sizes);
  return {.memory = std::max(shuffle.memory, splitter),
          .metis = BisectFootprint(seeded, links),
          .scratch = std::max(shuffle.scratch, sizes.links * sizeof(Pair))};
}

void Grem(const Job& job, const Level& graph, Revision revision, std::span<Part> parts) {
  std::unique_ptr<BlockFile> edges = ShuffleEdges(job, graph);
  Splitter(job, graph, revision, parts).Run(std::move(edges));
}

}  // namespace sluice::partition
