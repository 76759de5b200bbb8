// Pages parts from the disk to one device, each while the one before it trains.
#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "engine/rows/kept_rows.h"
#include "storage/parts/part_index.h"

namespace sluice {

// The parts of a data set, as a job sees them.
struct PartSource {
  uint64_t rows(uint32_t part) const {
    return parts.nodes(part).size() + std::min(parts.halo_size(part), halo_limit);
  }

  const Graph& dataset;
  const StoredParts& parts;
  RowKeeper keeper;
  uint64_t halo_limit = UINT64_MAX;
};

// The parts that are on a device, within a number of bytes. A part is pinned while someone else
// holds a pointer to it.
class PartCache {
 public:
  explicit PartCache(uint64_t capacity) : capacity_(capacity) {}

  std::shared_ptr<KeptRows> Find(uint32_t part);
  // An entry for the caller to fill, or null if the pinned parts leave no room.
  std::shared_ptr<KeptRows> Add(uint32_t part, uint64_t bytes);

 private:
  struct Entry {
    uint32_t part;
    uint64_t bytes;
    std::shared_ptr<KeptRows> rows;
  };

  uint64_t capacity_;
  std::vector<Entry> entries_;  // The latest to be used is last.
};

class PartPager {
 public:
  struct Part {
    PartIndex index;
    std::shared_ptr<const KeptRows> rows;
  };

  // The bytes that a pager takes of the host's budget.
  static uint64_t Footprint(const PartSource& source, const Device& device, const ScanShape& scan);

  // Pages the parts of `order` from `graph`, which is the source's with its norms. After an error,
  // `cache` may hold rows that are not whole.
  PartPager(const Resources& resources, const PartSource& source, const Graph& graph,
            Device& device, const ScanShape& scan, PartCache& cache, std::vector<uint32_t> order);
  PartPager(const PartPager&) = delete;
  PartPager& operator=(const PartPager&) = delete;
  ~PartPager();

  // Waits for the next part. The one before must have been dropped.
  Part Next();

  // Adds what was paged to `profile`, once all the parts have been taken.
  void Record(Profile& profile) const;

 private:
  void TryToStart();

  const PartSource& source_;
  const Graph& graph_;
  PartCache& cache_;
  std::vector<uint32_t> order_;
  size_t started_ = 0;
  uint64_t paged_ = 0;
  double wait_seconds_ = 0;
  std::stop_source stop_;
  Scanner scanner_;
  Uploader uploader_;
  std::future<Part> coming_;  // Last, so that its destructor waits before the rest goes.
};

}  // namespace sluice
