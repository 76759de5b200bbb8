// Several parts on one device at once, and the paging of those that are wanted next.
#pragma once

#include <algorithm>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/rows/part_lists.h"
#include "engine/rows/part_pager.h"

namespace sluice {

// Bytes of the host's budget and of a device's. For a device that shares the host's, `device` is 0.
struct PlacedBytes {
  PlacedBytes operator+(PlacedBytes other) const {
    return {host + other.host, device + other.device};
  }
  // Neither member of a difference is below 0.
  PlacedBytes operator-(PlacedBytes other) const {
    return {host - std::min(host, other.host), device - std::min(device, other.device)};
  }
  PlacedBytes operator*(uint64_t count) const { return {host * count, device * count}; }
  PlacedBytes operator/(uint64_t count) const { return {host / count, device / count}; }
  PlacedBytes AtMost(PlacedBytes other) const { return *this - (*this - other); }
  PlacedBytes AtLeast(PlacedBytes other) const { return *this + (other - *this); }
  bool FitsIn(PlacedBytes room) const { return host <= room.host && device <= room.device; }

  uint64_t host = 0;
  uint64_t device = 0;
};

struct ShelfPlan {
  std::vector<PlacedBytes> part_bytes;  // What each part takes on the shelf.
  PlacedBytes capacity;                 // At least the largest of those.
  bool lists = false;                   // A part's lists are paged with its rows.
  bool weights = false;                 // The lists have their edges' weights.
  ScanShape scan;                       // The shape of the scanner that pages parts in.
  // Parts are read again for each window anyway, so paging ahead may evict one that is still
  // wanted.
  bool cycles = false;
};

struct ShelvedPart {
  PartIndex index;
  KeptRows rows;
  std::unique_ptr<PartLists> lists;  // Null unless ShelfPlan::lists.
};

// The parts that are on a device, by their numbers. A part that is on its way there is null.
using PartShelf = std::map<uint32_t, std::unique_ptr<ShelvedPart>>;

class ShelfPager {
 public:
  // Pages from `graph`, which is the source's with its norms. All the arguments outlive the pager.
  ShelfPager(const Resources& resources, const PartSource& source, const Graph& graph,
             Device& device, const ShelfPlan& plan, PartShelf& shelf);
  ShelfPager(const ShelfPager&) = delete;
  ShelfPager& operator=(const ShelfPager&) = delete;
  ~ShelfPager();

  // Whether the part is on the shelf, or on its way.
  bool Has(uint32_t part) const { return shelf_.contains(part); }

  // `wanted` lists parts in the order that they will be used. Returns the first, which is valid
  // until the next call, and starts on the next that is missing if there is room. Room is made by
  // evicting the parts that are wanted last.
  const ShelvedPart& Get(std::span<const uint32_t> wanted);

  // Adds what was paged to `profile`, once all the parts have been taken.
  void Record(Profile& profile) const;

 private:
  bool MakeRoom(std::span<const uint32_t> wanted, size_t missing);
  void Start(uint32_t part);
  void Finish();

  const PartSource& source_;
  const Graph& graph_;
  const ShelfPlan& plan_;
  PartShelf& shelf_;
  PlacedBytes used_;
  uint64_t paged_ = 0;
  double wait_seconds_ = 0;
  std::stop_source stop_;
  Scanner scanner_;
  Uploader uploader_;
  uint32_t coming_part_ = 0;
  // Last, so that its destructor waits before the rest goes.
  std::future<std::unique_ptr<ShelvedPart>> coming_;
};

}  // namespace sluice
