// Counts how often each of any number of keys occurs, exactly, within a budget.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "storage/resources.h"
#include "storage/sort/external_sorter.h"

namespace sluice {

// The first keys to arrive, which include most of the common ones, are counted in a small table.
// Those that find no room there are sorted.
class KeyCounter {
 public:
  // The least memory that a counter works in, in bytes.
  static uint64_t Footprint();

  KeyCounter(const Resources& resources, uint64_t most_keys);

  void Add(uint64_t key);
  // Visits each distinct key once, in no particular order. Call it once.
  void Finish(const std::function<void(uint64_t key, uint64_t count)>& visit);

 private:
  struct Slot {
    uint64_t key = 0;
    uint64_t count = 0;  // 0 if the slot is free.
  };

  Resources resources_;
  uint64_t most_keys_;
  Array<Slot> slots_;
  std::optional<ExternalSorter<uint64_t>> others_;
};

}  // namespace sluice
