#include "storage/sort/record_sorter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

namespace sluice {
namespace {

constexpr uint64_t kLeastRecordsInRun = 4096;
constexpr uint64_t kRecordsBetweenStops = 1 << 16;
constexpr size_t kRecordsAhead = 16;  // How far ahead the records of a run are prefetched.

uint64_t RunBufferBytes(uint64_t memory) {
  return std::clamp(std::bit_floor(memory / 32), kLeastStreamBuffer, MiB(4));
}

RecordKey KeyOfRecord(const std::byte* record) {
  RecordKey key;
  std::memcpy(key.data(), record, sizeof key);
  return key;
}

bool RecordLess(const std::byte* a, const std::byte* b, size_t bytes) {
  const RecordKey key_a = KeyOfRecord(a);
  const RecordKey key_b = KeyOfRecord(b);
  for (size_t i = 0; i < key_a.size(); ++i) {
    if (key_a[i] != key_b[i]) return key_a[i] < key_b[i];
  }
  for (size_t at = sizeof(RecordKey); at < bytes; at += sizeof(uint32_t)) {
    uint32_t word_a = 0;
    uint32_t word_b = 0;
    std::memcpy(&word_a, a + at, sizeof word_a);
    std::memcpy(&word_b, b + at, sizeof word_b);
    if (word_a != word_b) return word_a < word_b;
  }
  return false;
}

// Packs keys into 96 bits that keep their order, though they may make some equal. Each integer
// takes only the bits that its range needs.
class KeyPacker {
 public:
  KeyPacker(std::span<const std::byte> records, size_t record_bytes) {
    RecordKey most{};
    for (size_t at = 0; at < records.size(); at += record_bytes) {
      const RecordKey key = KeyOfRecord(&records[at]);
      for (size_t i = 0; i < key.size(); ++i) {
        least_[i] = std::min(least_[i], key[i]);
        most[i] = std::max(most[i], key[i]);
      }
    }
    int room = 96;
    for (size_t i = 0; i < most.size(); ++i) {
      const int bits = std::bit_width(most[i] - least_[i]);
      kept_[i] = std::min(bits, room);
      dropped_[i] = bits - kept_[i];
      room -= kept_[i];
    }
  }

  WideKey Pack(const RecordKey& key) const {
    WideKey packed = 0;
    for (size_t i = 0; i < key.size(); ++i) {
      if (kept_[i] > 0) packed = (packed << kept_[i]) | ((key[i] - least_[i]) >> dropped_[i]);
    }
    return packed;
  }

 private:
  RecordKey least_ = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
  std::array<int, 3> kept_{};
  std::array<int, 3> dropped_{};
};

}  // namespace

uint64_t RecordSorter::LeastMemory(size_t payload_bytes) {
  return MiB(1) + (8 * BufferManager::Charge(sizeof(RecordKey) + payload_bytes));
}

RecordSorter::RecordSorter(const Resources& resources, uint64_t memory, size_t payload_bytes,
                           uint64_t most_records)
    : resources_(resources),
      memory_(memory),
      record_bytes_(sizeof(RecordKey) + payload_bytes),
      runs_(resources, RunBufferBytes(memory)) {
  const uint64_t records =
      MostWithin(std::clamp<uint64_t>(most_records, kLeastRecordsInRun, UINT32_MAX),
                 memory - BlockFileWriter::Footprint(RunBufferBytes(memory)), [&](uint64_t count) {
                   return BufferManager::Charge(count * record_bytes_) + ChargeFor<WideKey>(count);
                 });
  records_ = resources.memory.Allocate(records * record_bytes_, "records to sort");
  order_ = resources.memory.AllocateArray<WideKey>(records, "keys to sort");
}

std::span<std::byte> RecordSorter::Add(const RecordKey& key) {
  if (size_ == order_.size()) Spill();
  ++total_;
  const std::span<std::byte> record =
      records_.span().subspan(size_++ * record_bytes_, record_bytes_);
  std::memcpy(record.data(), key.data(), sizeof key);
  return record.subspan(sizeof key);
}

const std::byte* RecordSorter::RecordOf(WideKey key) const {
  return records_.data() + (static_cast<uint32_t>(key) * record_bytes_);
}

template <typename Sink>
void RecordSorter::SortRun(const Sink& sink) {
  const std::span<WideKey> order = order_.span().first(std::exchange(size_, 0));
  const KeyPacker packer(records_.span().first(order.size() * record_bytes_), record_bytes_);
  for (size_t i = 0; i < order.size(); ++i)
    order[i] = (packer.Pack(KeyOfRecord(RecordOf(i))) << 32) | i;
  SortKeys(resources_.pool, order);
  const auto less = [&](WideKey a, WideKey b) {
    return RecordLess(RecordOf(a), RecordOf(b), record_bytes_);
  };
  for (size_t i = 0, tied_until = 0; i < order.size(); ++i) {
    if (i % kRecordsBetweenStops == 0) resources_.monitor.CheckStop();
    if (i == tied_until) {
      while (tied_until < order.size() && order[tied_until] >> 32 == order[i] >> 32) ++tied_until;
      if (tied_until > i + 1) std::ranges::sort(order.subspan(i, tied_until - i), less);
    }
    if (i + kRecordsAhead < order.size()) __builtin_prefetch(RecordOf(order[i + kRecordsAhead]));
    sink(RecordOf(order[i]));
  }
}

void RecordSorter::Spill() {
  BlockFileWriter& out = runs_.writer();
  SortRun([&](const std::byte* record) { out.Append({record, record_bytes_}); });
  runs_.EndRun();
}

template <typename Sink>
void RecordSorter::Merge(Streams runs, const Sink& sink) {
  struct Head {
    const std::byte* record;
    size_t run;
  };
  const Buffer spare = resources_.memory.Allocate(runs.size() * record_bytes_, "records to merge");
  const auto advance = [&](Head& head) {
    const auto taken =
        runs[head.run]->Take(spare.span().subspan(head.run * record_bytes_, record_bytes_));
    head.record = taken.data();
    return !taken.empty();
  };
  const auto later = [&](const Head& a, const Head& b) {
    return RecordLess(b.record, a.record, record_bytes_);
  };
  std::vector<Head> heap;
  for (size_t run = 0; run < runs.size(); ++run) {
    if (Head head{nullptr, run}; advance(head)) heap.push_back(head);
  }
  std::ranges::make_heap(heap, later);
  for (uint64_t done = 0; !heap.empty(); ++done) {
    if (done % kRecordsBetweenStops == 0) resources_.monitor.CheckStop();
    std::ranges::pop_heap(heap, later);
    sink(heap.back().record);
    if (advance(heap.back())) {
      std::ranges::push_heap(heap, later);
    } else {
      heap.pop_back();
    }
  }
}

void RecordSorter::Finish(const Visitor& visit) {
  const auto pass_on = [&](const std::byte* record) {
    visit(KeyOfRecord(record), {record + sizeof(RecordKey), record_bytes_ - sizeof(RecordKey)});
  };
  runs_.size() == 0 ? SortRun(pass_on) : Spill();
  records_ = {};
  order_ = {};
  if (runs_.size() == 0) return;

  const auto to_run = [&](Streams runs, BlockFileWriter& out) {
    Merge(runs, [&](const std::byte* record) { out.Append({record, record_bytes_}); });
  };
  // Each open run also has room for a record that straddles two of its buffers.
  const uint64_t for_runs = MostWithin(memory_, memory_, [&](uint64_t bytes) {
    return bytes + BufferManager::Charge(RunSet::FanIn(bytes) * record_bytes_);
  });
  Merge(runs_.Open(for_runs, to_run), pass_on);
  runs_.Close();
}

}  // namespace sluice
