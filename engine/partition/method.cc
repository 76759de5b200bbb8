#include "engine/partition/method.h"

#include "engine/partition/edge_partitioners.h"
#include "engine/partition/grem.h"
#include "engine/partition/multilevel.h"
#include "engine/partition/spring.h"

namespace sluice {
namespace partition {
namespace {

template <Revision kRevision>
Method GremMethod() {
  const auto run = [](const Job& job, const Level& graph, std::span<Part> parts) {
    Grem(job, graph, kRevision, parts);
  };
  return {GremNeeds, run, /*keeps_balance=*/true, /*least_chunk=*/0.01};
}

// A keyed shuffle rather than a plain hash, so that the parts are exactly even.
void HashNodes(const Job& job, const Level& graph, std::span<Part> parts) {
  const RandomPermutation shuffle(graph.nodes, job.key);
  ThreadPool& pool = job.resources.pool;
  pool.ParallelFor(pool.threads(), [&](size_t task, int) {
    const Range mine = ShareOf(graph.nodes, pool.threads(), task);
    for (Node node = mine.begin; node < mine.end; ++node) {
      parts[node] = shuffle(node) % job.sizes.parts;
    }
  });
}

}  // namespace

Method MethodOf(PartitionMethod method) {
  switch (method) {
    case PartitionMethod::kMultilevel:
      break;
    case PartitionMethod::kGrem:
      return GremMethod<Revision::kRevise>();
    case PartitionMethod::kGremFrozen:
      return GremMethod<Revision::kFreeze>();
    case PartitionMethod::kSpring:
      return {SpringNeeds, Spring};
    case PartitionMethod::kDbh:
      return {DbhNeeds, Dbh};
    case PartitionMethod::kGreedy:
      return {ReplicatingNeeds, Greedy};
    case PartitionMethod::kHdrf:
      return {ReplicatingNeeds, Hdrf};
    case PartitionMethod::kTwoPsL:
      return {TwoPsLNeeds, TwoPsL};
    case PartitionMethod::kHash:
      return {
          .needs = [](const Sizes&) { return Needs{}; }, .run = HashNodes, .reads_edges = false};
  }
  return {MultilevelNeeds, Multilevel, /*keeps_balance=*/true};
}

}  // namespace partition
}  // namespace sluice
