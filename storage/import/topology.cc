#include "storage/import/topology.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/float_order.h"

namespace sluice {
namespace {

bool FitsNarrowKey(const TopologyJob& job, uint32_t id_bytes) {
  return id_bytes == sizeof(uint32_t) && job.value == EdgeValue::kNone;
}

// What the sorter leaves goes first to the producer and then to the writers.
uint64_t SorterShare(uint64_t memory) { return memory - (memory / 4); }

template <typename Key>
Key Pack(NodeId src, NodeId dst, uint32_t value) {
  if constexpr (std::is_same_v<Key, uint64_t>) {
    return (dst << 32) | src;
  } else {
    return (Key{dst} << 80) | (Key{src} << 32) | value;
  }
}

Edge Unpack(uint64_t key) { return {.src = key & UINT32_MAX, .dst = key >> 32}; }
Edge Unpack(WideKey key) {
  return {.src = static_cast<uint64_t>(key >> 32) & ((uint64_t{1} << 48) - 1),
          .dst = static_cast<uint64_t>(key >> 80),
          .value = static_cast<uint32_t>(key)};
}

// Where the files go: to a folder, or with `scratch` to that.
struct Destination {
  BlockFileWriter Create(const Resources& resources, std::string_view name, uint64_t bytes) const {
    if (scratch != nullptr) return {resources, bytes};
    return {resources, ColumnPath(folder, name), bytes};
  }

  void Finish(std::string_view name, BlockFileWriter& writer, Manifest& manifest) const {
    if (scratch != nullptr) {
      (*scratch)[std::string(name)] = writer.FinishAndOpen();
    } else {
      manifest.columns[std::string(name)] = writer.Finish();
    }
  }

  Path folder;
  BlockFiles* scratch = nullptr;
};

uint32_t SortableValue(const TopologyJob& job, const Edge& edge) {
  return job.value == EdgeValue::kWeight ? OrderedBits(std::bit_cast<float>(edge.value))
                                         : edge.value;
}

// Takes edges in ascending order.
class ListWriter {
 public:
  ListWriter(const Resources& resources, const Destination& to, const TopologyJob& job,
             Manifest& manifest, uint64_t buffer_bytes)
      : job_(job),
        to_(to),
        manifest_(manifest),
        offsets_(to.Create(resources, column::kOffsets, buffer_bytes)),
        neighbours_(to.Create(resources, column::kNeighbours, buffer_bytes)) {
    if (job.value != EdgeValue::kNone)
      values_.emplace(to.Create(resources, ValuesFile(), buffer_bytes));
    manifest.degree_histogram.clear();
    manifest.info.max_degree = 0;
    offsets_.AppendValue(uint64_t{0});
  }

  void Add(const Edge& edge) {
    if (edges_ > 0 && edge.src == last_.src && edge.dst == last_.dst &&
        (job_.value != EdgeValue::kRelation || edge.value == last_.value)) {
      ++duplicates_;
      if (job_.value == EdgeValue::kWeight) {
        weight_ = job_.combine(edge, weight_, FloatOfOrdered(edge.value));
      }
      return;
    }
    WriteLastValue();
    while (node_ < edge.dst) EndList();
    if (manifest_.id_bytes == sizeof(uint32_t)) {
      neighbours_.AppendValue(static_cast<uint32_t>(edge.src));
    } else {
      neighbours_.AppendValue(edge.src);
    }
    ++edges_;
    last_ = edge;
    weight_ = FloatOfOrdered(edge.value);
  }

  // Returns the number of duplicates.
  uint64_t Finish() {
    WriteLastValue();
    while (node_ < manifest_.info.nodes) EndList();
    manifest_.info.edges = edges_;
    to_.Finish(column::kOffsets, offsets_, manifest_);
    to_.Finish(column::kNeighbours, neighbours_, manifest_);
    if (values_) to_.Finish(ValuesFile(), *values_, manifest_);
    return duplicates_;
  }

 private:
  std::string_view ValuesFile() const {
    return job_.value == EdgeValue::kWeight ? column::kWeights : column::kRelations;
  }

  // A weight is final only once the next edge has come.
  void WriteLastValue() {
    if (!values_ || edges_ == 0) return;
    values_->AppendValue(job_.value == EdgeValue::kWeight ? std::bit_cast<uint32_t>(weight_)
                                                          : last_.value);
  }

  void EndList() {
    const uint64_t degree = edges_ - std::exchange(list_start_, edges_);
    std::vector<uint64_t>& histogram = manifest_.degree_histogram;
    const size_t bits = std::bit_width(degree);
    if (bits >= histogram.size()) histogram.resize(bits + 1);
    ++histogram[bits];
    manifest_.info.max_degree = std::max(manifest_.info.max_degree, degree);
    offsets_.AppendValue(edges_);
    ++node_;
  }

  const TopologyJob& job_;
  const Destination& to_;
  Manifest& manifest_;
  BlockFileWriter offsets_;
  BlockFileWriter neighbours_;
  std::optional<BlockFileWriter> values_;
  NodeId node_ = 0;  // The node whose list is open.
  uint64_t list_start_ = 0;
  uint64_t edges_ = 0;
  uint64_t duplicates_ = 0;
  Edge last_;
  float weight_ = 0;
};

template <typename Key>
DroppedEdges Build(const Resources& resources, const Destination& to, const TopologyJob& job,
                   Manifest& manifest) {
  const uint64_t buffer_bytes = StreamBufferBytes(resources.memory);
  ExternalSorter<Key> sorter(resources, SorterShare(resources.memory.available()),
                             job.rows * (job.add_reverse ? 2 : 1));
  DroppedEdges dropped;
  uint64_t rows = 0;
  uint64_t keys = 0;
  job.produce([&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) {
      if (edge.src == edge.dst && job.value != EdgeValue::kRelation) {
        ++dropped.self_loops;
        continue;
      }
      const uint32_t value = SortableValue(job, edge);
      sorter.Add(Pack<Key>(edge.src, edge.dst, value));
      if (job.add_reverse) sorter.Add(Pack<Key>(edge.dst, edge.src, value));
    }
    rows += edges.size();
    keys = (rows - dropped.self_loops) * (job.add_reverse ? 2 : 1);
    if (keys > kMaxEdges)
      Fail(ErrorKind::kInput, "the graph has more edges than the limit of 2^48");
    resources.monitor.CheckStop();
    resources.monitor.Report({"sorting edges", "edges", rows, job.rows});
  });

  ListWriter lists(resources, to, job, manifest, buffer_bytes);
  uint64_t done = 0;
  sorter.Finish([&](std::span<const Key> batch) {
    for (const Key key : batch) lists.Add(Unpack(key));
    resources.monitor.Report({"writing neighbours", "edges", done += batch.size(), keys});
  });
  dropped.duplicates = lists.Finish();
  return dropped;
}

DroppedEdges SortAndBuild(const Resources& resources, const Destination& to, const TopologyJob& job,
                          Manifest& manifest) {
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
  const Destination to{.scratch = &files};
  if (in_order) {
    ListWriter lists(resources, to, job, manifest, KiB(256));
    job.produce([&](std::span<const Edge> edges) {
      for (const Edge& edge : edges) lists.Add({edge.src, edge.dst, SortableValue(job, edge)});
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
