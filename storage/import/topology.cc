#include "storage/import/topology.h"

#include <algorithm>
#include <array>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/base/shares.h"
#include "storage/format/block_stream.h"
#include "storage/import/adjacency_writer.h"
#include "storage/import/edge_key.h"
#include "storage/memory/huge_pages.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

bool FitsNarrowKey(const TopologyJob& job, uint32_t id_bytes) {
  return id_bytes == sizeof(uint32_t) && job.value == EdgeValue::kNone;
}

// What the sorter leaves goes first to the producer and then to the writers.
uint64_t SorterShare(uint64_t memory) { return memory - (memory / 4); }

// The system clears a fresh huge page when it is first touched. A batch of keys fills only one or
// two, so its tasks would all wait for that. Here each task has a page of its own.
void TouchPages(ThreadPool& pool, std::span<std::byte> buffer) {
  pool.ParallelFor(CeilDiv(buffer.size(), HugePages::kPageBytes),
                   [&](size_t page, int) { buffer[page * HugePages::kPageBytes] = std::byte{0}; });
}

// Gives `sorter` the keys of `edges`, and returns how many edges it left out as loops.
template <typename Key>
uint64_t AddKeys(ThreadPool& pool, const TopologyJob& job, std::span<const Edge> edges,
                 ExternalSorter<Key>& sorter) {
  const size_t keys_each = job.add_reverse ? 2 : 1;
  const EdgeValue kind = job.value;
  const auto is_kept = [kind](const Edge& edge) {
    return edge.src != edge.dst || kind == EdgeValue::kRelation;
  };
  uint64_t loops = 0;
  while (!edges.empty()) {
    const std::span<Key> space = sorter.Space(keys_each);
    const auto some = edges.first(std::min(edges.size(), space.size() / keys_each));
    const CountedShares kept(pool, some.size(), sizeof(Key), [&](Range share) {
      return std::ranges::count_if(some.subspan(share.begin, share.size()), is_kept);
    });
    kept.InParallel([&](Range share, Range output) {
      Key* key = space.data() + (output.begin * keys_each);
      for (const Edge& edge : some.subspan(share.begin, share.size())) {
        if (!is_kept(edge)) continue;
        *key++ = PackEdge<Key>(edge, kind);
        if (job.add_reverse) *key++ = PackEdge<Key>({edge.dst, edge.src, edge.value}, kind);
      }
    });
    sorter.Advance(kept.total() * keys_each);
    loops += some.size() - kept.total();
    edges = edges.subspan(some.size());
  }
  return loops;
}

template <typename Key>
DroppedEdges Build(const Resources& resources, const AdjacencyFiles& to, const TopologyJob& job,
                   Manifest& manifest) {
  const uint64_t buffer_bytes = StreamBufferBytes(resources.memory);
  ExternalSorter<Key> sorter(resources, SorterShare(resources.memory.available()),
                             job.rows * (job.add_reverse ? 2 : 1));
  TouchPages(resources.pool, std::as_writable_bytes(sorter.Space(1)));
  DroppedEdges dropped;
  uint64_t rows = 0;
  uint64_t keys = 0;
  job.produce([&](std::span<const Edge> edges) {
    dropped.self_loops += AddKeys(resources.pool, job, edges, sorter);
    rows += edges.size();
    keys = (rows - dropped.self_loops) * (job.add_reverse ? 2 : 1);
    if (keys > kMaxEdges)
      Fail(ErrorKind::kInput, "the graph has more edges than the limit of 2^48");
    resources.monitor.CheckStop();
    resources.monitor.Report({"sorting edges", "edges", rows, job.rows});
  });

  AdjacencyWriter<Key> lists(resources, to, job, manifest, buffer_bytes);
  uint64_t done = 0;
  sorter.Finish([&](std::span<const Key> batch) {
    lists.Add(batch);
    resources.monitor.Report({"writing neighbours", "edges", done += batch.size(), keys});
  });
  dropped.duplicates = lists.Finish();
  return dropped;
}

DroppedEdges SortAndBuild(const Resources& resources, const AdjacencyFiles& to,
                          const TopologyJob& job, Manifest& manifest) {
  return FitsNarrowKey(job, manifest.id_bytes) ? Build<uint64_t>(resources, to, job, manifest)
                                               : Build<WideKey>(resources, to, job, manifest);
}

}  // namespace

uint64_t SortBytes(const TopologyJob& job, uint32_t id_bytes, uint64_t memory) {
  const uint64_t key_bytes = FitsNarrowKey(job, id_bytes) ? sizeof(uint64_t) : sizeof(WideKey);
  return SortScratchBytes(job.rows * (job.add_reverse ? 2 : 1) * key_bytes, SorterShare(memory));
}

DroppedEdges BuildTopology(const Resources& resources, const Path& folder, const TopologyJob& job,
                           Manifest& manifest) {
  return SortAndBuild(resources, {folder}, job, manifest);
}

Graph WithOtherEdges(const Resources& resources, const Graph& graph, const TopologyJob& job,
                     bool in_order) {
  Manifest manifest = graph.manifest();
  BlockFiles files;
  const AdjacencyFiles to{.scratch = &files};
  if (in_order) {
    AdjacencyWriter<WideKey> lists(resources, to, job, manifest, KiB(256));
    job.produce([&](std::span<const Edge> edges) {
      std::array<WideKey, 1024> keys;
      for (size_t done = 0; done < edges.size(); done += keys.size()) {
        const size_t count = std::min(keys.size(), edges.size() - done);
        for (size_t i = 0; i < count; ++i) keys[i] = PackEdge<WideKey>(edges[done + i], job.value);
        lists.Add(std::span(keys).first(count));
      }
    });
    lists.Finish();
  } else {
    SortAndBuild(resources, to, job, manifest);
  }
  return graph.WithEdges(DegreesOf(manifest), std::move(files));
}

void ScanEdges(const Resources& resources, const Graph& dataset, EdgeValue value,
               const TopologyJob::Sink& sink) {
  const DatasetInfo& info = dataset.info();
  if (info.edges == 0) return;
  const auto open = [&](const Column& values) {
    return StreamOf(resources.memory, values.file(), KiB(256));
  };
  const auto offsets = open(dataset.adjacency().offsets);
  const auto neighbours = open(dataset.adjacency().neighbours);
  const auto values =
      value == EdgeValue::kNone
          ? nullptr
          : open(value == EdgeValue::kWeight ? dataset.weights() : dataset.relations());
  std::array<uint64_t, 1024> sources;
  std::array<Edge, 1024> edges;
  uint64_t lists = 0;  // The lists that have begun.
  uint64_t end = 0;
  offsets->ReadValue(end);
  for (uint64_t done = 0; done < info.edges;) {
    resources.monitor.CheckStop();
    const size_t count = ReadIds(*neighbours, dataset.id_bytes(), sources).size();
    for (size_t i = 0; i < count; ++i, ++done) {
      for (; done >= end; ++lists) {
        if (!offsets->ReadValue(end)) FailOutOfRange(dataset.adjacency().offsets.file());
      }
      if (sources[i] >= info.nodes || lists == 0)
        FailOutOfRange(dataset.adjacency().neighbours.file());
      edges[i] = {sources[i], lists - 1};
      if (values) values->ReadValue(edges[i].value);
      if (value == EdgeValue::kRelation && edges[i].value >= info.relations)
        FailOutOfRange(dataset.relations().file());
    }
    sink(std::span(edges).first(count));
  }
}

}  // namespace sluice
