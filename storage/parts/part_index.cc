#include "storage/parts/part_index.h"

#include <array>
#include <bit>
#include <numeric>

namespace sluice {
namespace {

uint64_t MostBuckets(uint64_t halo_size) { return (halo_size / 2) + 1; }

}  // namespace

uint64_t PartIndex::Footprint(uint64_t halo_size, uint64_t halo_limit) {
  return ChargeFor<NodeId>(halo_size) +
         BufferManager::Charge((MostBuckets(halo_size) + 2) * sizeof(uint32_t)) +
         (halo_size > halo_limit ? ChargeFor<uint32_t>(halo_size) : 0);
}

PartIndex::PartIndex(Scanner& scanner, const Graph& dataset, const StoredParts& parts,
                     uint32_t part, uint64_t halo_limit)
    : own_(parts.nodes(part)),
      storage_(parts.ReadHalo(scanner, part)),
      halo_(storage_.span()),
      shift_(std::bit_width(dataset.info().nodes / MostBuckets(halo_.size()))),
      buckets_(scanner.resources().memory.AllocateArray<uint32_t>(
          (dataset.info().nodes >> shift_) + 2, "a halo")) {
  FillBuckets();
  if (halo_.size() > halo_limit) Trim(scanner, dataset, halo_limit);
}

void PartIndex::FillBuckets() {
  std::ranges::fill(buckets_, 0);
  for (const NodeId node : halo_) ++buckets_[(node >> shift_) + 1];
  std::partial_sum(buckets_.begin(), buckets_.end(), buckets_.begin());
}

void PartIndex::Trim(Scanner& scanner, const Graph& dataset, uint64_t limit) {
  const auto links = scanner.resources().memory.AllocateArray<uint32_t>(halo_.size(), "a halo");
  std::ranges::fill(links, 0);
  std::array<uint64_t, 2> edges = {own_.begin, own_.end};
  GatherInPlace(scanner, dataset.adjacency().offsets.file(), sizeof(uint64_t),
                dataset.info().edges + 1, std::array{std::span<uint64_t>(edges)});
  if (edges[0] > edges[1]) FailOutOfRange(dataset.adjacency().offsets.file());
  const BlockFile& lists = dataset.adjacency().neighbours.file();
  ScanIds(scanner, lists, dataset.id_bytes(), {edges[0], edges[1]}, [&](NodeId node) {
    if (node >= dataset.info().nodes || RowOf(node) == kAbsent) FailOutOfRange(lists);
    if (RowOf(node) >= own_.size()) ++links[RowOf(node) - own_.size()];
  });

  // All with more than `bar` links stay. Those with just that many stay at even intervals, since
  // the lowest ids would all be from the first parts.
  const auto above = [&](uint64_t bar) -> uint64_t {
    return std::ranges::count_if(links, [&](uint32_t count) { return count > bar; });
  };
  Range bar{0, *std::ranges::max_element(links)};
  while (bar.size() > 0) {
    const uint64_t middle = bar.begin + (bar.size() / 2);
    above(middle) <= limit ? bar.end = middle : bar.begin = middle + 1;
  }
  const uint64_t room = limit - above(bar.end);
  const uint64_t tied = std::ranges::count(links, bar.end);
  size_t kept = 0;
  for (size_t i = 0, ties = 0; i < links.size(); ++i) {
    ties += links[i] == bar.end ? 1 : 0;
    const bool lucky = links[i] == bar.end && ties * room / tied > (ties - 1) * room / tied;
    if (links[i] > bar.end || lucky) storage_[kept++] = storage_[i];
  }
  halo_ = halo_.first(kept);
  FillBuckets();
}

}  // namespace sluice
