#include "engine/rows/part_pager.h"

#include <algorithm>
#include <utility>

#include "engine/rows/scan_profile.h"
#include "storage/base/stopwatch.h"

namespace sluice {

std::shared_ptr<KeptRows> PartCache::Find(uint32_t part) {
  const auto found = std::ranges::find(entries_, part, &Entry::part);
  if (found == entries_.end()) return nullptr;
  std::rotate(found, found + 1, entries_.end());
  return entries_.back().rows;
}

// Parts come round in a cycle, so the one that was used last is the one that is needed latest.
std::shared_ptr<KeptRows> PartCache::Add(uint32_t part, uint64_t bytes) {
  const auto pinned = [](const Entry& entry) { return entry.rows.use_count() > 1; };
  uint64_t used = bytes;
  uint64_t fixed = bytes;
  for (const Entry& entry : entries_) {
    used += entry.bytes;
    fixed += pinned(entry) ? entry.bytes : 0;
  }
  if (fixed > capacity_) return nullptr;
  for (auto next = entries_.end(); used > capacity_;) {
    if (pinned(*--next)) continue;
    used -= next->bytes;
    next = entries_.erase(next);
  }
  return entries_.emplace_back(Entry{part, bytes, std::make_shared<KeptRows>()}).rows;
}

uint64_t PartPager::Footprint(const PartSource& source, const Device& device,
                              const ScanShape& scan) {
  uint64_t halo = 0;
  for (uint32_t part = 0; part < source.parts.size(); ++part) {
    halo = std::max(halo, source.parts.halo_size(part));
  }
  return scan.Footprint() + Uploader::Footprint(device) +
         (2 * PartIndex::Footprint(halo, source.halo_limit));
}

PartPager::PartPager(const Resources& resources, const PartSource& source, const Graph& graph,
                     Device& device, const ScanShape& scan, PartCache& cache,
                     std::vector<uint32_t> order)
    : source_(source),
      graph_(graph),
      cache_(cache),
      order_(std::move(order)),
      scanner_(resources, scan, Caching::kNever),
      uploader_(resources.memory, device) {
  scanner_.StopOn(stop_.get_token());
}

PartPager::~PartPager() { stop_.request_stop(); }

void PartPager::TryToStart() {
  if (coming_.valid() || started_ == order_.size()) return;
  const uint32_t part = order_[started_];
  std::shared_ptr<KeptRows> rows = cache_.Find(part);
  const bool missing = rows == nullptr;
  if (missing) {
    rows = cache_.Add(part, source_.keeper.Footprint(source_.rows(part)));
    if (rows == nullptr) return;
    *rows = source_.keeper.Allocate(uploader_, source_.rows(part));
    ++paged_;
  }
  ++started_;
  coming_ = std::async(std::launch::async, [this, part, missing, rows = std::move(rows)]() mutable {
    Part whole{{scanner_, source_.dataset, source_.parts, part, source_.halo_limit},
               std::move(rows)};
    const auto scan = [&](const BlockFile& table, const ByteSink& sink) {
      source_.parts.ScanRows(scanner_, table, part, whole.index.halo(), sink);
    };
    if (missing)
      source_.keeper.Fill(scanner_.resources().pool, uploader_, *whole.rows, graph_, scan);
    return whole;
  });
}

PartPager::Part PartPager::Next() {
  const Stopwatch watch;
  TryToStart();
  Part part = coming_.get();
  wait_seconds_ += watch.Seconds();
  TryToStart();
  return part;
}

void PartPager::Record(Profile& profile) const {
  RecordStorage(scanner_, profile);
  profile.uploaded_bytes += uploader_.copied_bytes();
  profile.parts_paged += paged_;
  profile.paging_wait_seconds += wait_seconds_;
}

}  // namespace sluice
