#include "engine/partition/quality.h"

#include "engine/partition/edge_stream.h"
#include "engine/partition/stored_graph.h"
#include "engine/partition/tally.h"
#include "storage/format/checksum.h"
#include "storage/sort/external_sorter.h"

namespace sluice::partition {
namespace {

struct Crossings {
  uint64_t cut = 0;
  uint64_t copies = 0;  // A part copies each node of another that has an edge into it.
};

// Where edges go both ways, a node's own list says which parts copy it.
Crossings CountUndirected(const Job& job, WeightedGraph& graph, const NodeArray<Part>& parts) {
  std::vector<PartTally> tallies = TallyForEachThread<PartTally>(job);
  std::vector<PerWorker<Crossings>> counts(job.sizes.threads);
  graph.ForEach({.around = {Reads(parts)}}, parts.table(), [&](Node node, List list, int worker) {
    Crossings found;
    tallies[worker].Count(
        list, [&](Node neighbour) { return parts[neighbour]; },
        [&](Part part, uint64_t links) {
          found.cut += part == parts[node] ? 0 : links;
          found.copies += part == parts[node] ? 0 : 1;
        });
    counts[worker].cut += found.cut;
    counts[worker].copies += found.copies;
  });
  Crossings sum;
  for (const Crossings& worker : counts) sum = {sum.cut + worker.cut, sum.copies + worker.copies};
  return sum;
}

Crossings CountDirected(const Job& job, WeightedGraph& graph, const NodeArray<Part>& parts) {
  ExternalSorter<Pair> sorter(job.resources, job.sizes.sort_bytes(), graph.level().links);
  const auto note = [&](Node node, Node source, uint32_t) {
    if (parts[source] != parts[node]) sorter.Add(PairOf(source, parts[node]));
  };
  graph.ForEachLink(note, {Reads(parts)});
  Crossings sum;
  Pair last = ~Pair{0};
  sorter.Finish([&](std::span<const Pair> copies) {
    sum.cut += copies.size();
    for (const Pair copy : copies) sum.copies += copy == std::exchange(last, copy) ? 0 : 1;
  });
  return sum;
}

// The hash of each chunk of the file seeds that of the next.
std::string DigestOf(const Job& job, const BlockFile& file) {
  uint64_t hash = 0;
  job.scanner.Scan(file, BlockSet({0, file.bytes()}), [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      hash = Hash(piece.bytes.first(std::min(piece.end(), file.bytes()) - piece.offset), hash);
    }
  });
  return HexDigest(hash);
}

double Ratio(uint64_t above, uint64_t below) {
  return below == 0 ? 0 : static_cast<double>(above) / static_cast<double>(below);
}

}  // namespace

uint64_t MeasureFootprint(const Sizes& sizes, const DatasetInfo& info) {
  return WeightedGraph::Footprint(sizes, WeightedGraph::Holding::kNever,
                                  {.all = {kBitsOf<Part>}, .around = {kBitsOf<Part>}}) +
         (info.undirected ? sizes.threads * PartTally::Footprint(sizes.parts) : sizes.sort_bytes());
}

void Measure(const Job& job, const Graph& dataset, const Level& stored, const Saved& assignment,
             PartitionReport& report) {
  const DatasetInfo& info = dataset.info();
  WeightedGraph graph(job, stored, WeightedGraph::Holding::kNever,
                      MeasureFootprint(LevelSizes(job, stored), info));
  Pager& pager = graph.pager();
  const NodeArray<Part> parts(pager, stored.nodes, Visits::kAtRandom, assignment);
  const Crossings crossings =
      info.undirected ? CountUndirected(job, graph, parts) : CountDirected(job, graph, parts);
  report.cut = Ratio(crossings.cut, info.edges);
  report.replication = Ratio(info.nodes + crossings.copies, info.nodes);

  std::vector<Weight> loads(job.sizes.parts);
  pager.Sweep(stored.nodes, {Reads(parts), Reads(graph.offsets())}, [&](Range range) {
    for (Node node = range.begin; node < range.end; ++node) {
      Add(loads[parts[node]], {1, graph.degree(node), 0});
    }
  });
  ForEachInSplit(pager, dataset, Split::kTrain, Reads(parts),
                 [&](Node node) { ++loads[parts[node]][2]; });
  const auto balance = [&](size_t i, uint64_t total) {
    const Weight most = std::ranges::max(loads, {}, [&](const Weight& load) { return load[i]; });
    return Ratio(most[i], total) * job.sizes.parts;
  };
  report.balance = balance(0, info.nodes);
  report.edge_balance = balance(1, info.edges);
  report.train_balance = balance(2, info.train);
  report.digest = DigestOf(job, *assignment);
}

}  // namespace sluice::partition
