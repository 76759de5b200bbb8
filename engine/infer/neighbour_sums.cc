#include "engine/infer/neighbour_sums.h"

#include <algorithm>
#include <vector>

#include "storage/base/stopwatch.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr uint64_t kLeastNodes = 16;
constexpr uint64_t kLeastEdges = 1024;

uint64_t BytesFor(uint64_t nodes, uint64_t edges, uint32_t dim) {
  return BufferManager::Charge((nodes + 1) * sizeof(uint64_t)) +
         BufferManager::Charge(nodes * sizeof(float)) +
         BufferManager::Charge(nodes * dim * sizeof(float)) +
         BufferManager::Charge(edges * sizeof(uint64_t));
}

template <typename Id>
void Widen(const Piece& piece, Range edges, uint64_t* out) {
  const uint64_t first = piece.offset / sizeof(Id);
  const auto* ids = reinterpret_cast<const Id*>(piece.bytes.data());
  const uint64_t end = std::min(edges.end, piece.end() / sizeof(Id));
  for (uint64_t edge = std::max(edges.begin, first); edge < end; ++edge) {
    out[edge - edges.begin] = ids[edge - first];
  }
}

}  // namespace

uint64_t NeighbourSums::Capacity::LeastBytes(uint32_t dim) {
  return BytesFor(kLeastNodes, kLeastEdges, dim);
}

// The most nodes that fit together with edges at a little over the mean degree.
NeighbourSums::Capacity::Capacity(const DatasetInfo& info, uint32_t dim, uint64_t bytes) {
  const double degree = 1.05 * static_cast<double>(info.edges) / static_cast<double>(info.nodes);
  const auto edges_for = [&](uint64_t count) {
    const auto more = static_cast<uint64_t>(static_cast<double>(count - kLeastNodes) * degree);
    return kLeastEdges + std::min(more, info.edges);
  };
  Range counts{kLeastNodes,
               std::min(info.nodes + kLeastNodes, EdgeKeys(info.nodes).max_destinations()) + 1};
  while (counts.size() > 1) {
    const uint64_t middle = counts.begin + (counts.size() / 2);
    (BytesFor(middle, edges_for(middle), dim) <= bytes ? counts.begin : counts.end) = middle;
  }
  nodes = counts.begin;
  edges = edges_for(nodes);
}

NeighbourSums::NeighbourSums(const StoredDataset& dataset, Scanner& scanner, const RowTable& table,
                             const Capacity& capacity)
    : dataset_(dataset), scanner_(scanner), table_(table), edge_keys_(dataset.info().nodes) {
  BufferManager& memory = scanner.resources().memory;
  offsets_ = memory.AllocateArray<uint64_t>(capacity.nodes + 1, "neighbour lists");
  scales_ = memory.AllocateArray<float>(capacity.nodes, "neighbour sums");
  sums_ = memory.AllocateArray<float>(capacity.nodes * table.dim, "neighbour sums");
  keys_ = memory.AllocateArray<uint64_t>(capacity.edges, "neighbour lists");
}

Range NeighbourSums::Load(NodeId first, Profile& profile) {
  Stopwatch watch;
  const BlockFile& file = dataset_.file(kOffsetsFile);
  auto offsets = offsets_.span().first(std::min(scales_.size(), dataset_.info().nodes - first) + 1);
  scanner_.Read(file, first * sizeof(uint64_t), std::as_writable_bytes(offsets));
  if (!std::ranges::is_sorted(offsets) || offsets.back() > dataset_.info().edges) {
    FailOutOfRange(file);
  }
  const auto fitting = std::ranges::upper_bound(offsets, offsets.front() + keys_.size());
  offsets = offsets.first(std::max<size_t>(fitting - offsets.begin(), 2));
  const size_t nodes = offsets.size() - 1;
  for (size_t i = 0; i < nodes; ++i) scales_[i] = MeanScale(offsets[i + 1] - offsets[i]);

  // Each request has its own destinations, so threads sort and add them independently.
  ThreadPool& pool = scanner_.resources().pool;
  std::vector<RowRequest> requests(std::min<size_t>(nodes, 8 * pool.threads()));
  for (Range edges{offsets.front(), 0}; edges.begin < offsets.back(); edges.begin = edges.end) {
    edges.end = std::min(edges.begin + keys_.size(), offsets.back());
    ReadSources(edges);
    pool.ParallelFor(requests.size(), [&](size_t i, int) {
      requests[i] = MakeRequest(PartOf(nodes, requests.size(), i), edges);
    });
    profile.sampling_seconds += watch.Seconds();
    AggregateRows(scanner_, table_, edge_keys_, requests, profile);
    watch = {};
  }
  return {first, first + nodes};
}

void NeighbourSums::ReadSources(Range edges) {
  const uint32_t id_bytes = dataset_.manifest().id_bytes;
  const auto widen = id_bytes == sizeof(uint32_t) ? Widen<uint32_t> : Widen<uint64_t>;
  scanner_.Scan(dataset_.file(kNeighboursFile),
                BlockSet({edges.begin * id_bytes, edges.end * id_bytes}),
                [&](std::span<const Piece> pieces) {
                  for (const Piece& piece : pieces) widen(piece, edges, keys_.data());
                });
}

// Turns the sources in keys_, which are those of `edges`, into sorted keys for `destinations`.
RowRequest NeighbourSums::MakeRequest(Range destinations, Range edges) {
  const auto key_at = [&](uint64_t destination) {
    return std::clamp(offsets_[destination], edges.begin, edges.end) - edges.begin;
  };
  for (uint64_t destination = destinations.begin; destination < destinations.end; ++destination) {
    for (uint64_t i = key_at(destination), end = key_at(destination + 1); i < end; ++i) {
      if (keys_[i] >= dataset_.info().nodes) FailOutOfRange(dataset_.file(kNeighboursFile));
      const bool first = edges.begin + i == offsets_[destination];
      keys_[i] = edge_keys_.Pack(keys_[i], Target::Neighbour(destination, first));
    }
  }
  const std::span<uint64_t> keys(keys_.data() + key_at(destinations.begin),
                                 keys_.data() + key_at(destinations.end));
  SortKeys(keys);
  return {.keys = keys,
          .into = {.data = reinterpret_cast<std::byte*>(sums_.data()),
                   .rows = scales_.size(),
                   .dim = table_.dim,
                   .roots = Accumulators::Roots::kNone}};
}

Columns NeighbourSums::Means(uint64_t skip) const {
  Columns means = Columns::Of(&sums_[skip * table_.dim], table_.dim);
  means.scales = &scales_[skip];
  return means;
}

}  // namespace sluice
