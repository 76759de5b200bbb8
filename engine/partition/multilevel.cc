#include "engine/partition/multilevel.h"

#include <deque>
#include <vector>

#include "engine/partition/bisect.h"
#include "engine/partition/cluster.h"
#include "engine/partition/contract.h"
#include "engine/partition/initial.h"
#include "engine/partition/refine.h"

namespace sluice::partition {
namespace {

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
  return std::max({ClusterFootprint(sizes), ContractFootprint(sizes), ProjectFootprint(sizes),
                   RefineFootprint(sizes)});
}

// The levels of one cycle.
class Hierarchy {
 public:
  Hierarchy(const Job& job, const Level& graph) : job_(job), levels_{graph} {}

  const Level& coarsest() const { return levels_.back(); }

  // Unless `parts` is null, clusters keep within its parts, and the result is the same assignment
  // on the coarsest level.
  Saved Coarsen(Saved parts, uint64_t enough_nodes, RandomKey key) {
    while (coarsest().nodes > enough_nodes) {
      job_.resources.monitor.Report({"coarsening", "levels", maps_.size(), 0});
      Clustering clustering = Cluster(job_, coarsest(), parts, key.With(maps_.size()));
      if (clustering.clusters > MostClusters(coarsest().nodes)) break;
      if (parts) parts = ContractParts(job_, coarsest(), clustering, std::move(parts));
      levels_.push_back(Contract(job_, coarsest(), clustering));
      maps_.push_back(std::move(clustering));
    }
    return parts;
  }

  // Carries an assignment of the coarsest level to the finest, and refines it on each.
  Saved Uncoarsen(Saved parts) {
    for (const size_t levels = maps_.size(); !maps_.empty();) {
      job_.resources.monitor.Report({"refining", "levels", levels - maps_.size(), levels});
      levels_.pop_back();
      parts = ProjectParts(job_, coarsest(), maps_.back(), std::move(parts));
      maps_.pop_back();
      parts = Refine(job_, coarsest(), std::move(parts)).parts;
    }
    return parts;
  }

 private:
  const Job& job_;
  std::deque<Level> levels_;
  std::vector<Clustering> maps_;  // The map of nodes from each level to the next.
};

Saved PartitionRoughly(const Job& job, const Level& level, RandomKey key) {
  WeightedGraph graph(job, level);
  const Array<Part> parts = job.NewArray<Part>(level.nodes);
  PartitionInMemory(job, graph, CoarsestSizes(job.sizes).links, key, parts.span());
  return job.Save(parts.span());
}

// Keeps the best of a few attempts, each judged once it is refined.
Saved PartitionCoarsest(const Job& job, const Level& level) {
  const auto attempts = std::clamp<int>(kLinksToAttempt / (level.links + 1), 1, kMostAttempts);
  Refined best;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Refined refined = Refine(job, level, PartitionRoughly(job, level, job.key.With(attempt)));
    if (attempt == 0 || refined.score < best.score) best = std::move(refined);
  }
  return best.parts;
}

}  // namespace

// Scratch space is for the sort of one level's links and, as a rule, less than that in levels and
// paged arrays.
Needs ImproveNeeds(const Sizes& sizes) {
  return {.memory = std::max(LevelFootprint(sizes),
                             LevelFootprint(CoarseSizes(sizes, MostClusters(sizes.nodes)))),
          .scratch = (16 * sizes.links) + (48 * sizes.nodes)};
}

Needs MultilevelNeeds(const Sizes& sizes) {
  const Sizes coarsest = CoarsestSizes(sizes);
  const uint64_t initial =
      WeightedGraph::Footprint(coarsest) + coarsest.PerNode<Part>() + InitialFootprint(coarsest);
  Needs needs = ImproveNeeds(sizes);
  needs.memory = std::max(needs.memory, initial);
  needs.metis = BisectFootprint(coarsest.nodes, coarsest.links);
  return needs;
}

Saved Multilevel(const Job& job, const Level& graph) {
  Hierarchy hierarchy(job, graph);
  hierarchy.Coarsen(/*parts=*/nullptr, CoarsestNodes(job.sizes), job.key);
  return hierarchy.Uncoarsen(PartitionCoarsest(job, hierarchy.coarsest()));
}

Saved Improve(const Job& job, const Level& graph, Saved parts) {
  parts = Refine(job, graph, std::move(parts)).parts;
  for (int cycle = 0; cycle < kCycles; ++cycle) {
    Hierarchy hierarchy(job, graph);
    parts = hierarchy.Coarsen(std::move(parts), 2 * kClustersPerPart * job.sizes.parts,
                              job.key.With(~cycle));
    parts = hierarchy.Uncoarsen(Refine(job, hierarchy.coarsest(), std::move(parts)).parts);
  }
  return parts;
}

}  // namespace sluice::partition
