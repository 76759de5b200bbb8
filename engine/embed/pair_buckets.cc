#include "engine/embed/pair_buckets.h"

#include <algorithm>

#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr uint64_t kWriteBytes = MiB(4);
constexpr int kPageShift = 40;
constexpr Slot kPadding = UINT32_MAX;  // No centre is in the second array.

// Threads share no cache line, and the chunks' ends do not all fall in one set.
size_t WorkerBuckets(const Paging& paging) { return RoundUp(paging.pages, 16); }
size_t ChunkStep(const Paging& paging) { return paging.chunk_pairs + 8; }

}  // namespace

uint64_t PairBuckets::OpenFootprint(const Paging& paging, int threads) {
  const uint64_t buckets = threads * WorkerBuckets(paging);
  return ClosedFootprint(paging) + BlockFileWriter::Footprint(kWriteBytes) +
         ChargeFor<Pair>(buckets * ChunkStep(paging)) + ChargeFor<uint32_t>(buckets);
}

uint64_t PairBuckets::ClosedFootprint(const Paging& paging) {
  return ChargeFor<uint64_t>(paging.most_chunks);
}

PairBuckets::PairBuckets(const Resources& resources, const Paging& paging)
    : paging_(paging),
      worker_buckets_(WorkerBuckets(paging)),
      chunk_step_(ChunkStep(paging)),
      open_(resources.memory.AllocateArray<Pair>(
          resources.pool.threads() * worker_buckets_ * chunk_step_, "pairs")),
      sizes_(resources.memory.AllocateArray<uint32_t>(resources.pool.threads() * worker_buckets_,
                                                      "pairs")),
      writer_(resources, kWriteBytes),
      index_(resources.memory.AllocateArray<uint64_t>(paging.most_chunks, "pairs")) {
  std::ranges::fill(sizes_, 0);
}

void PairBuckets::Flush(size_t bucket, uint32_t page) {
  const std::span<Pair> chunk = open_.span().subspan(bucket * chunk_step_, paging_.chunk_pairs);
  std::ranges::fill(chunk.subspan(std::exchange(sizes_[bucket], 0)), Pair{kPadding, kPadding});
  const std::scoped_lock lock(mutex_);
  writer_.AppendValues(chunk);
  index_[chunks_] = (uint64_t{page} << kPageShift) | chunks_;
  ++chunks_;
}

std::vector<PairBuckets::Slice> PairBuckets::Close(RandomKey key) {
  for (size_t bucket = 0; bucket < sizes_.size(); ++bucket) {
    if (sizes_[bucket] > 0) Flush(bucket, bucket % worker_buckets_);
  }
  open_ = {};
  sizes_ = {};
  file_ = writer_.FinishAndOpen();

  const std::span<uint64_t> index = index_.span().first(chunks_);
  SortKeys(index);
  const RandomPermutation order(paging_.pages, key);
  std::vector<Slice> slices;
  for (uint64_t turn = 0; turn < paging_.pages; ++turn) {
    const uint64_t page = order(turn);
    const auto end = std::ranges::lower_bound(index, (page + 1) << kPageShift);
    for (auto next = std::ranges::lower_bound(index, page << kPageShift); next < end;) {
      const size_t size = std::min<size_t>(end - next, paging_.slice_chunks);
      slices.push_back({static_cast<uint32_t>(page), {next, size}});
      next += static_cast<ptrdiff_t>(size);
    }
  }
  for (uint64_t& chunk : index) chunk %= uint64_t{1} << kPageShift;
  return slices;
}

void PairBuckets::Read(Scanner& scanner, const Slice& slice, Pair* pairs) const {
  const uint64_t bytes = paging_.chunk_pairs * sizeof(Pair);
  GatherRows(scanner, *file_, bytes, bytes, std::array{RowList{slice.chunks, pairs}});
}

std::span<const Pair> PairBuckets::Chunk(const Pair* pairs, size_t index) const {
  const std::span chunk(pairs + (index * paging_.chunk_pairs), paging_.chunk_pairs);
  return {chunk.begin(),
          std::ranges::partition_point(chunk, [](Pair pair) { return pair.centre != kPadding; })};
}

}  // namespace sluice
