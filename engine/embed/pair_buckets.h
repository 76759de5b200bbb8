#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/embed/plan.h"
#include "engine/kernels/skip_gram.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Pairs in scratch space, dealt by the page of their context. Each thread fills a chunk for each
// page, and full chunks go to one file in any order.
class PairBuckets {
 public:
  // Some chunks of one page.
  struct Slice {
    uint32_t page;
    std::span<const uint64_t> chunks;
  };

  // The buckets' memory until Close, and after it.
  static uint64_t OpenFootprint(const Paging& paging, int threads);
  static uint64_t ClosedFootprint(const Paging& paging);

  PairBuckets(const Resources& resources, const Paging& paging);

  void Add(int worker, uint32_t page, Pair pair) {
    const size_t bucket = (worker * worker_buckets_) + page;
    Pair* const chunk = &open_[bucket * chunk_step_];
    chunk[sizes_[bucket]] = pair;
    if (++sizes_[bucket] == paging_.chunk_pairs) Flush(bucket, page);
  }

  // Returns every chunk, page by page in the order of `key`.
  std::vector<Slice> Close(RandomKey key);

  // Fills `pairs` with the slice's chunks, one after another.
  void Read(Scanner& scanner, const Slice& slice, Pair* pairs) const;
  // Chunk `index` of the pairs that Read filled, without its padding.
  std::span<const Pair> Chunk(const Pair* pairs, size_t index) const;

 private:
  void Flush(size_t bucket, uint32_t page);

  const Paging& paging_;
  size_t worker_buckets_;
  size_t chunk_step_;
  Array<Pair> open_;
  Array<uint32_t> sizes_;
  std::mutex mutex_;
  BlockFileWriter writer_;
  // A key for each chunk: its page in the high bits, and its position in the file in the low.
  Array<uint64_t> index_;
  size_t chunks_ = 0;
  std::unique_ptr<BlockFile> file_;
};

}  // namespace sluice
