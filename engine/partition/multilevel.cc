#include "engine/partition/multilevel.h"

#include <deque>
#include <optional>

#include "engine/partition/bisect.h"
#include "engine/partition/cluster.h"
#include "engine/partition/contract.h"
#include "engine/partition/initial.h"
#include "engine/partition/refine.h"

namespace sluice::partition {
namespace {

using Holding = WeightedGraph::Holding;

constexpr uint64_t kLinksToAttempt = 500'000;
constexpr int kMostAttempts = 4;
constexpr int kCycles = 2;

// A level that would keep more of the nodes is not worth making.
uint64_t MostClusters(uint64_t nodes) { return nodes * 4 / 5; }

uint64_t CoarsestNodes(const Sizes& sizes) { return 8 * kClustersPerPart * sizes.parts; }

Sizes CoarseSizes(Sizes sizes, uint64_t nodes) {
  sizes.nodes = sizes.max_degree = std::min(nodes, sizes.nodes);
  sizes.weighted = true;
  return sizes;
}

// Upper bounds on the graph that goes to METIS.
Sizes CoarsestSizes(const Sizes& sizes) {
  Sizes coarsest = CoarseSizes(sizes, CoarsestNodes(sizes));
  coarsest.links = std::min(
      {sizes.links, sizes.chunk_links, coarsest.nodes * coarsest.nodes, SmallGraph::kMostLinks});
  return coarsest;
}

uint64_t LevelFootprint(const Sizes& sizes) {
  const uint64_t contract =
      sizes.PerNode<Node>() + ContractFootprint(sizes, MostClusters(sizes.nodes));
  return WeightedGraph::Footprint(sizes, Holding::kIfItFits) +
         std::max({ClusterFootprint(sizes), contract, RefineFootprint(sizes)});
}

// The levels of one cycle. The assignment of the coarsest is at the start of `parts`.
class Hierarchy {
 public:
  Hierarchy(const Job& job, const Level& graph, std::span<Part> parts)
      : job_(job), parts_(parts), levels_{graph} {}

  const Level& coarsest() const { return levels_.back(); }
  std::span<Part> parts() const { return parts_.first(coarsest().nodes); }

  void Coarsen(bool within_parts, uint64_t enough_nodes, RandomKey key) {
    while (coarsest().nodes > enough_nodes) {
      job_.resources.monitor.Report({"coarsening", "levels", maps_.size(), 0});
      WeightedGraph graph(job_, coarsest(), Holding::kIfItFits);
      const auto [map, clusters] =
          Cluster(job_, graph, within_parts ? parts() : std::span<Part>(), key.With(maps_.size()));
      if (clusters > MostClusters(graph.nodes())) return;
      levels_.push_back(Contract(job_, graph, map.span(), clusters));
      maps_.push_back(job_.Save(map.span()));
      if (!within_parts) continue;
      for (Node node = 0; node < map.size(); ++node) parts_[map[node]] = parts_[node];
    }
  }

  Score RefineCoarsest() const {
    WeightedGraph graph(job_, coarsest(), Holding::kIfItFits);
    return Refine(job_, graph, parts());
  }

  void Uncoarsen() {
    for (const size_t levels = maps_.size(); !maps_.empty();) {
      job_.resources.monitor.Report({"refining", "levels", levels - maps_.size(), levels});
      Project();
      RefineCoarsest();
    }
  }

 private:
  void Project() {
    const Array<Node> map = job_.Load<Node>(*maps_.back());
    for (Node node = map.size(); node-- > 0;) parts_[node] = parts_[map[node]];
    maps_.pop_back();
    levels_.pop_back();
  }

  const Job& job_;
  std::span<Part> parts_;
  std::deque<Level> levels_;
  std::vector<std::unique_ptr<BlockFile>> maps_;  // The map of nodes from each level to the next.
};

// Keeps the best of a few attempts, each judged once it is refined.
void PartitionCoarsest(const Job& job, const Hierarchy& hierarchy) {
  const Level& level = hierarchy.coarsest();
  const auto attempts = std::clamp<int>(kLinksToAttempt / (level.links + 1), 1, kMostAttempts);
  const Array<Part> best_parts = job.NewArray<Part>(level.nodes);
  std::optional<Score> best;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    {
      WeightedGraph graph(job, level, Holding::kNever);
      PartitionInMemory(job, graph, CoarsestSizes(job.sizes).links, job.key.With(attempt),
                        hierarchy.parts());
    }
    const Score score = hierarchy.RefineCoarsest();
    if (best && *best <= score) continue;
    best = score;
    std::ranges::copy(hierarchy.parts(), best_parts.begin());
  }
  std::ranges::copy(best_parts, hierarchy.parts().begin());
}

}  // namespace

// Scratch space is for the sort of one level's links and, as a rule, less than that in levels.
Needs ImproveNeeds(const Sizes& sizes) {
  return {.memory = std::max(LevelFootprint(sizes),
                             LevelFootprint(CoarseSizes(sizes, MostClusters(sizes.nodes)))),
          .scratch = (16 * sizes.links) + (32 * sizes.nodes)};
}

Needs MultilevelNeeds(const Sizes& sizes) {
  const Sizes coarsest = CoarsestSizes(sizes);
  const uint64_t initial =
      WeightedGraph::Footprint(coarsest, Holding::kNever) + InitialFootprint(coarsest);
  Needs needs = ImproveNeeds(sizes);
  needs.memory = coarsest.PerNode<Part>() + std::max(needs.memory, initial);
  needs.metis = BisectFootprint(coarsest.nodes, coarsest.links);
  return needs;
}

void Multilevel(const Job& job, const Level& graph, std::span<Part> parts) {
  Hierarchy hierarchy(job, graph, parts);
  hierarchy.Coarsen(/*within_parts=*/false, CoarsestNodes(job.sizes), job.key);
  PartitionCoarsest(job, hierarchy);
  hierarchy.Uncoarsen();
}

void Improve(const Job& job, const Level& graph, std::span<Part> parts) {
  Hierarchy hierarchy(job, graph, parts);
  hierarchy.RefineCoarsest();
  for (int cycle = 0; cycle < kCycles; ++cycle) {
    hierarchy.Coarsen(/*within_parts=*/true, 2 * kClustersPerPart * job.sizes.parts,
                      job.key.With(~cycle));
    hierarchy.RefineCoarsest();
    hierarchy.Uncoarsen();
  }
}

}  // namespace sluice::partition
