#include "storage/ids/id_table.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "storage/format/block_stream.h"
#include "storage/format/checksum.h"

namespace sluice {
namespace {

constexpr size_t kFirstSlots = 1024;
// A lookup misses the cache twice, at its slot and at its entry, so both are fetched ahead.
constexpr size_t kAhead = 12;
// A sort key is this many bytes of an id, above the id's place.
constexpr size_t kKeyBytes = 12;

uint32_t PlaceOf(WideKey key) { return static_cast<uint32_t>(key); }

WideKey SortKeyOf(std::string_view rest, uint32_t place) {
  std::array<uint64_t, 2> halves{};
  std::memcpy(halves.data(), rest.data(), std::min(rest.size(), kKeyBytes));
  return (WideKey{__builtin_bswap64(halves[0])} << 64) | __builtin_bswap64(halves[1]) | place;
}

}  // namespace

// An id's entry, which its bytes follow.
struct IdTable::Entry {
  static uint32_t WordsFor(size_t bytes) {
    return CeilDiv(sizeof(Entry) + bytes, sizeof(uint32_t));
  }
  std::string_view id() const { return {reinterpret_cast<const char*>(this + 1), size}; }

  uint32_t number;
  uint16_t size;
  bool declared;
};

// Slots are at most half full. The split suits ids of about the length of a UUID.
IdTable::IdTable(BufferManager& memory, uint64_t bytes) {
  bytes = std::min(bytes, GiB(16));
  slots_ = Array<uint64_t>(memory.Allocate(LargestBufferWithin(bytes / 3), "a table of ids"));
  words_ = Array<uint32_t>(memory.Allocate(
      LargestBufferWithin(bytes - (slots_.size() * sizeof(uint64_t))), "a table of ids"));
  Open(kFirstSlots);
}

IdTable::Hashes IdTable::Split(std::string_view id) {
  const uint64_t hash = Hash(BytesOf(id));
  return {static_cast<uint32_t>(hash), static_cast<uint32_t>(hash >> 32)};
}

IdTable::Entry& IdTable::EntryAt(uint32_t place) const {
  return *reinterpret_cast<Entry*>(&words_[place]);
}

bool IdTable::HasRoom(size_t count, size_t bytes) const {
  return 2 * (size_ + count) <= slots_.size() &&
         end_ + (count * Entry::WordsFor(3)) + CeilDiv(bytes, sizeof(uint32_t)) <= words_.size();
}

void IdTable::Open(size_t slots) {
  open_slots_ = std::min(slots, slots_.size());
  std::fill_n(slots_.data(), open_slots_, 0);
  for (uint32_t place = 1; place < end_; place += Entry::WordsFor(EntryAt(place).size)) {
    const uint32_t hash = Split(EntryAt(place).id()).hash;
    uint64_t* slot = HomeOf(hash);
    while (*slot != 0) slot = NextSlot(slot);
    *slot = (uint64_t{hash} << 32) | place;
  }
}

void IdTable::Add(std::span<Request> requests, std::span<const uint32_t> chosen, bool declared) {
  if (2 * (size_ + chosen.size()) > open_slots_) Open(8 * (size_ + chosen.size()));
  for (size_t i = 0; i < chosen.size() + (2 * kAhead); ++i) {
    if (i < chosen.size()) __builtin_prefetch(HomeOf(requests[chosen[i]].hash));
    if (i >= kAhead && i - kAhead < chosen.size()) {
      const uint32_t hash = requests[chosen[i - kAhead]].hash;
      const uint64_t slot = *HomeOf(hash);
      if (slot >> 32 == hash) __builtin_prefetch(&words_[static_cast<uint32_t>(slot)]);
    }
    if (i >= 2 * kAhead) {
      Request& request = requests[chosen[i - (2 * kAhead)]];
      request.number = Insert(request, declared);
    }
  }
}

uint32_t IdTable::Insert(const Request& request, bool declared) {
  uint64_t* slot = HomeOf(request.hash);
  for (; *slot != 0; slot = NextSlot(slot)) {
    if (*slot >> 32 != request.hash) continue;
    const Entry& entry = EntryAt(static_cast<uint32_t>(*slot));
    if (entry.id() == request.id) return entry.number;
  }
  *slot = (uint64_t{request.hash} << 32) | end_;
  Entry& entry = EntryAt(end_);
  entry = {size_, static_cast<uint16_t>(request.id.size()), declared};
  std::memcpy(&entry + 1, request.id.data(), request.id.size());
  end_ += Entry::WordsFor(request.id.size());
  return size_++;
}

std::span<WideKey> IdTable::keys() const {
  return {reinterpret_cast<WideKey*>(slots_.data()), size_};
}

// A most-significant-digit sort whose digits are as wide as a vectorised sort can take. The first
// is the length and ten bytes, so that ids which tie are equally long.
void IdTable::Sort() {
  constexpr size_t kFirstBytes = kKeyBytes - sizeof(uint16_t);
  uint32_t place = 1;
  for (WideKey& key : keys()) {
    const std::string_view id = EntryAt(place).id();
    key = (WideKey{id.size()} << 112) | (SortKeyOf(id.substr(0, kFirstBytes), 0) >> 16) | place;
    place += Entry::WordsFor(id.size());
  }
  SortKeys(keys());
  SortTies(keys(), kFirstBytes);
}

// `keys` are in order by their first `depth` bytes.
void IdTable::SortTies(std::span<WideKey> keys, size_t depth) {
  for (size_t begin = 0, end = 0; begin < keys.size(); begin = end) {
    while (end < keys.size() && keys[end] >> 32 == keys[begin] >> 32) ++end;
    if (end - begin == 1) continue;
    const std::span<WideKey> ties = keys.subspan(begin, end - begin);
    for (size_t i = 0; i < ties.size(); ++i) {
      __builtin_prefetch(&words_[PlaceOf(ties[std::min(i + kAhead, ties.size() - 1)])]);
      ties[i] = SortKeyOf(EntryAt(PlaceOf(ties[i])).id().substr(depth), PlaceOf(ties[i]));
    }
    SortKeys(ties);
    SortTies(ties, depth + kKeyBytes);
  }
}

void IdTable::Drain(const Visitor& visit) {
  const std::span<WideKey> sorted = keys();
  for (size_t i = 0; i < sorted.size(); ++i) {
    const uint32_t* ahead = &words_[PlaceOf(sorted[std::min(i + (2 * kAhead), sorted.size() - 1)])];
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + 10);
    const Entry& entry = EntryAt(PlaceOf(sorted[i]));
    visit(entry.id(), entry.number, entry.declared);
  }
  end_ = 1;
  size_ = 0;
  Open(open_slots_);
}

}  // namespace sluice
