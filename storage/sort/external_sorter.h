// Sorts any number of integer keys in a fixed amount of memory.
//
// Keys collect in one buffer, which is sorted and written as a run whenever it fills. The merge has
// no heap: it looks a fixed distance down every run, takes from each whatever is not above the
// least key seen there, and sorts that batch. The batch fits in the cache and the sort is
// vectorised and parallel, which beats a comparison per key and level.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "storage/resources.h"
#include "storage/sort/key_sort.h"
#include "storage/sort/run_set.h"

namespace sluice {

inline constexpr uint64_t kLeastSortMemory = MiB(1);

// The scratch space that sorting `key_bytes` in `memory` bytes takes at its peak.
uint64_t SortScratchBytes(uint64_t key_bytes, uint64_t memory);

// Key is uint64_t or WideKey. Equal keys are all kept.
template <typename Key>
class ExternalSorter {
 public:
  using Visitor = std::function<void(std::span<const Key>)>;

  // The sorter works in `memory` bytes, at least kLeastSortMemory, or in less if `most_keys` need
  // less.
  ExternalSorter(const Resources& resources, uint64_t memory, uint64_t most_keys);

  void Add(Key key) {
    if (size_ == keys_.size()) Spill();
    keys_[size_++] = key;
  }
  void Add(std::span<const Key> keys);
  // Adding without a copy: fill the start of Space, then Advance. Space has room for `least` keys
  // or more, which must be few, and no more than `most_keys`.
  std::span<Key> Space(size_t least) {
    if (keys_.size() - size_ < least) Spill();
    return keys_.span().subspan(size_);
  }
  void Advance(size_t keys) { size_ += keys; }

  // Visits all keys in ascending order, in batches that are not empty. Call it once. It takes up to
  // `spare` more bytes, as read buffers, if that lets it merge all runs at once.
  void Finish(const Visitor& visit, uint64_t spare = 0);

  size_t runs() const { return runs_.size(); }
  int extra_passes() const { return runs_.passes(); }

 private:
  void Spill();
  void Merge(Streams runs, const Visitor& visit);

  Resources resources_;
  uint64_t memory_;
  RunSet runs_;
  Array<Key> keys_;
  size_t size_ = 0;
};

}  // namespace sluice
