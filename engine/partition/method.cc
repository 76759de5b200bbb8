#include "engine/partition/method.h"

#include "engine/partition/edge_partitioners.h"
#include "engine/partition/grem.h"
#include "engine/partition/multilevel.h"
#include "engine/partition/spring.h"

namespace sluice {
namespace partition {
namespace {

// A method that fills an assignment in memory.
template <Needs (*NeedsOf)(const Sizes&), void (*Fill)(const Job&, const Level&, std::span<Part>)>
Method InMemory() {
  const auto needs = [](const Sizes& sizes) {
    Needs sum = NeedsOf(sizes);
    sum.memory += sizes.PerNode<Part>();
    return sum;
  };
  const auto run = [](const Job& job, const Level& graph) -> Saved {
    const Array<Part> parts = job.NewArray<Part>(graph.nodes);
    Fill(job, graph, parts.span());
    return job.Save(parts.span());
  };
  return {needs, run};
}

template <Revision kRevision>
void GremWith(const Job& job, const Level& graph, std::span<Part> parts) {
  Grem(job, graph, kRevision, parts);
}

template <Revision kRevision>
Method GremMethod() {
  Method method = InMemory<GremNeeds, GremWith<kRevision>>();
  method.keeps_balance = true;
  method.least_chunk = 0.01;
  return method;
}

Needs HashNeeds(const Sizes&) { return {}; }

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
      return InMemory<SpringNeeds, Spring>();
    case PartitionMethod::kDbh:
      return InMemory<DbhNeeds, Dbh>();
    case PartitionMethod::kGreedy:
      return InMemory<ReplicatingNeeds, Greedy>();
    case PartitionMethod::kHdrf:
      return InMemory<ReplicatingNeeds, Hdrf>();
    case PartitionMethod::kTwoPsL:
      return InMemory<TwoPsLNeeds, TwoPsL>();
    case PartitionMethod::kHash: {
      Method hash = InMemory<HashNeeds, HashNodes>();
      hash.reads_edges = false;
      return hash;
    }
  }
  return {MultilevelNeeds, Multilevel, /*keeps_balance=*/true};
}

}  // namespace partition
}  // namespace sluice
