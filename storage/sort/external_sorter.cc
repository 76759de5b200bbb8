#include "storage/sort/external_sorter.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "storage/base/shares.h"
#include "storage/format/parallel_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kBatchBytesPerThread = KiB(512);

uint64_t WriteBufferBytes(uint64_t memory) {
  return std::clamp(std::bit_floor(memory / 32), kLeastStreamBuffer, MiB(8));
}

uint64_t RunBytes(uint64_t memory) {
  return LargestBufferWithin(memory - BlockFileWriter::Footprint(WriteBufferBytes(memory)));
}

}  // namespace

// Merging in groups holds the runs twice.
uint64_t SortScratchBytes(uint64_t key_bytes, uint64_t memory) {
  const uint64_t runs = CeilDiv(key_bytes, RunBytes(memory));
  if (runs <= 1) return 0;
  return BlockFile::BytesOnDisk(key_bytes) * (runs > RunSet::FanIn(memory - (memory / 8)) ? 2 : 1);
}

template <typename Key>
ExternalSorter<Key>::ExternalSorter(const Resources& resources, uint64_t memory, uint64_t most_keys)
    : resources_(resources), memory_(memory), runs_(resources, WriteBufferBytes(memory)) {
  keys_ = resources.memory.AllocateArray<Key>(
      std::min(RunBytes(memory) / sizeof(Key), most_keys + 1), "keys to sort");
}

template <typename Key>
void ExternalSorter<Key>::Add(std::span<const Key> keys) {
  while (!keys.empty()) {
    if (size_ == keys_.size()) Spill();
    const size_t count = std::min(keys.size(), keys_.size() - size_);
    std::memcpy(&keys_[size_], keys.data(), count * sizeof(Key));
    size_ += count;
    keys = keys.subspan(count);
  }
}

template <typename Key>
void ExternalSorter<Key>::Spill() {
  resources_.monitor.CheckStop();
  const std::span<Key> keys = keys_.span().first(std::exchange(size_, 0));
  SortKeys(resources_.pool, keys);
  AppendInParallel(resources_.pool, runs_.writer(), std::as_bytes(keys));
  runs_.EndRun();
}

template <typename Key>
void ExternalSorter<Key>::Finish(const Visitor& visit, uint64_t spare) {
  const uint64_t batch_bytes =
      std::bit_floor(std::min(kBatchBytesPerThread * resources_.pool.threads(), memory_ / 8));
  const size_t batch = batch_bytes / sizeof(Key);
  if (runs_.size() == 0) {
    SortKeys(resources_.pool, keys_.span().first(size_));
    for (size_t done = 0; done < size_; done += batch) {
      resources_.monitor.CheckStop();
      visit(keys_.span().subspan(done, std::min(batch, size_ - done)));
    }
  } else {
    Spill();
    keys_ = {};
    keys_ = resources_.memory.AllocateArray<Key>(batch, "keys to merge");
    const auto to_run = [&](Streams runs, BlockFileWriter& out) {
      Merge(runs, [&](std::span<const Key> keys) {
        AppendInParallel(resources_.pool, out, std::as_bytes(keys));
      });
    };
    const uint64_t own = memory_ - batch_bytes;
    Merge(runs_.Open(own + (runs_.size() > RunSet::FanIn(own) ? spare : 0), to_run), visit);
    runs_.Close();
  }
  keys_ = {};
}

template <typename Key>
void ExternalSorter<Key>::Merge(Streams runs, const Visitor& visit) {
  const auto head = [reach = keys_.size() / runs.size()](ByteStream& run) {
    const std::span<const Key> keys = run.PeekValues<Key>();
    return keys.first(std::min(keys.size(), reach));
  };
  for (;;) {
    resources_.monitor.CheckStop();
    Key bound = ~Key{0};
    for (const auto& run : runs) {
      if (const auto keys = head(*run); !keys.empty()) bound = std::min(bound, keys.back());
    }
    Key* end = keys_.data();
    for (const auto& run : runs) {
      const std::span<const Key> keys = head(*run);
      const size_t count = std::ranges::upper_bound(keys, bound) - keys.begin();
      CopyInParallel(resources_.pool, std::as_bytes(keys.first(count)),
                     reinterpret_cast<std::byte*>(end));
      end += count;
      run->Consume(count * sizeof(Key));
    }
    const std::span<Key> batch(keys_.data(), end);
    if (batch.empty()) return;
    SortKeys(resources_.pool, batch);
    visit(batch);
  }
}

template class ExternalSorter<uint64_t>;
template class ExternalSorter<WideKey>;

}  // namespace sluice
