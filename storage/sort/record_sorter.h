// Sorts any number of records of one size in a fixed amount of memory.
//
// A record is three integers and a payload. Records are ordered by the integers and then by the
// payload, as 32-bit words, so the result depends neither on the memory nor on the order in which
// they came. A run is sorted by keys that hold a record's place and its leading bits, so that each
// record moves once.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "storage/sort/key_sort.h"
#include "storage/sort/run_set.h"

namespace sluice {

using RecordKey = std::array<uint64_t, 3>;

// Signed integers as unsigned ones in the same order, and back.
constexpr uint64_t OrderedInteger(int64_t value) {
  return static_cast<uint64_t>(value) ^ (uint64_t{1} << 63);
}
constexpr int64_t IntegerOfOrdered(uint64_t ordered) {
  return static_cast<int64_t>(ordered ^ (uint64_t{1} << 63));
}

class RecordSorter {
 public:
  // The payload is valid during the call.
  using Visitor = std::function<void(const RecordKey& key, std::span<const std::byte> payload)>;

  static uint64_t LeastMemory(size_t payload_bytes);

  // The sorter works in `memory` bytes, or in less if `most_records` need less. It takes more
  // records than that too. `payload_bytes` is a multiple of 4.
  RecordSorter(const Resources& resources, uint64_t memory, size_t payload_bytes,
               uint64_t most_records);

  // Adds a record, and returns its payload, which the caller fills before the next call.
  std::span<std::byte> Add(const RecordKey& key);
  uint64_t size() const { return total_; }

  // Visits all records in ascending order. Call it once.
  void Finish(const Visitor& visit);

 private:
  const std::byte* RecordOf(WideKey key) const;
  template <typename Sink>
  void SortRun(const Sink& sink);
  void Spill();
  template <typename Sink>
  void Merge(Streams runs, const Sink& sink);

  Resources resources_;
  uint64_t memory_;
  size_t record_bytes_;
  RunSet runs_;
  Buffer records_;
  Array<WideKey> order_;
  size_t size_ = 0;  // The records that are in memory.
  uint64_t total_ = 0;
};

}  // namespace sluice
