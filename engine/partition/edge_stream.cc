// The shuffle is an external sort of the pairs under a keyed bijection, which is then undone.
#include "engine/partition/edge_stream.h"

#include "storage/sort/external_sorter.h"

namespace sluice::partition {
namespace {

// The inverse of Mix64.
constexpr uint64_t Unmix64(uint64_t x) {
  x = (x ^ (x >> 31) ^ (x >> 62)) * 0x319642B2D24D8EC3;
  x = (x ^ (x >> 27) ^ (x >> 54)) * 0x96DE1B173F119089;
  return x ^ (x >> 30) ^ (x >> 60);
}

static_assert(Unmix64(Mix64(kGoldenGamma)) == kGoldenGamma);

}  // namespace

Needs ShuffleNeeds(const Sizes& sizes) {
  const uint64_t bytes = sizes.links / 2 * sizeof(Pair);
  return {.memory = WeightedGraph::Footprint(sizes) + sizes.sort_bytes() +
                    BlockFileWriter::Footprint(Job::kWriteBufferBytes),
          .scratch = bytes + SortScratchBytes(bytes, sizes.sort_bytes())};
}

std::unique_ptr<BlockFile> ShuffleEdges(const Job& job, const Level& graph) {
  const uint64_t salt = job.key.bits();
  ExternalSorter<uint64_t> sorter(job.resources, job.sizes.sort_bytes(), graph.links / 2);
  WeightedGraph(job, graph).ForEachLink([&](Node node, Node neighbour, uint32_t) {
    if (node < neighbour) sorter.Add(Mix64(PairOf(node, neighbour) ^ salt));
  });
  BlockFileWriter writer(job.resources, Job::kWriteBufferBytes);
  sorter.Finish([&](std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) writer.AppendValue(Unmix64(key) ^ salt);
    job.resources.monitor.Report(
        {"shuffling", "edges", writer.bytes() / sizeof(Pair), graph.links / 2});
  });
  return writer.FinishAndOpen();
}

}  // namespace sluice::partition
