#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "storage/memory/buffer_manager.h"
#include "storage/sort/key_sort.h"

namespace sluice {

// A set of ids in a fixed amount of memory, which numbers them as they come and sorts them when it
// is full. Ids take their own length and no more. One thread at a time uses it.
class IdTable {
 public:
  struct Request {
    std::string_view id;
    uint32_t hash = 0;
    uint32_t number = 0;  // The id's number, which Add fills in.
  };
  using Visitor = std::function<void(std::string_view id, uint32_t number, bool declared)>;

  IdTable(BufferManager& memory, uint64_t bytes);

  // Hashes `id` once for both uses: `worker` picks a table, and `hash` a slot in it.
  struct Hashes {
    uint32_t worker;
    uint32_t hash;
  };
  static Hashes Split(std::string_view id);

  // Whether `count` more ids of `bytes` in all are sure to fit.
  bool HasRoom(size_t count, size_t bytes) const;
  // Answers the requests that `chosen` lists. An id is declared if the first call to add it says
  // so.
  void Add(std::span<Request> requests, std::span<const uint32_t> chosen, bool declared);
  uint32_t size() const { return size_; }

  // Call Sort, then Drain, which visits the ids in IdLess order and leaves the table empty.
  void Sort();
  void Drain(const Visitor& visit);

 private:
  struct Entry;

  Entry& EntryAt(uint32_t place) const;
  uint64_t* HomeOf(uint32_t hash) const { return &slots_[(uint64_t{hash} * open_slots_) >> 32]; }
  uint64_t* NextSlot(uint64_t* slot) const {
    return slot + 1 == slots_.data() + open_slots_ ? slots_.data() : slot + 1;
  }
  uint32_t Insert(const Request& request, bool declared);
  void Open(size_t slots);
  std::span<WideKey> keys() const;
  void SortTies(std::span<WideKey> keys, size_t depth);

  Array<uint64_t> slots_;  // A hash above a place in `words_`; or, after Sort, the sort keys.
  Array<uint32_t> words_;  // The entries, one after another from place 1.
  size_t open_slots_ = 0;  // Those in use: few while ids are few, so that they stay in the cache.
  uint32_t end_ = 1;
  uint32_t size_ = 0;
};

}  // namespace sluice
