#include "engine/rows/part_shelf.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "engine/rows/scan_profile.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

// A part that is paged in early displaces rows that others may come back to.
constexpr int kMostPartsAhead = 4;

}  // namespace

PartsSize PagedParts::SizeOf(uint32_t part) const {
  return {source.rows(part),
          PartLists::Footprint(graph, source.parts.nodes(part).size(), edges(part).size(), weights),
          ChargeFor<uint32_t>(source.rows(part))};
}

PartsSize PagedParts::PeakOf(std::span<const Stay> stays, uint64_t span) const {
  PartsSize now;
  PartsSize peak;
  std::multimap<uint64_t, uint32_t> by_end;
  for (const auto& [part, steps] : stays) {
    while (!by_end.empty() && by_end.begin()->first + span <= steps.begin + 1)
      now = now - SizeOf(by_end.extract(by_end.begin()).mapped());
    by_end.emplace(steps.end, part);
    now = now + SizeOf(part);
    peak = peak.AtLeast(now);
  }
  return peak;
}

RowShelf::Footprint PartShelf::FootprintOf(const PagedParts& parts, const Device& device,
                                           PartsSize room, uint64_t part_rows) {
  const uint64_t places = std::min(room.rows, RowShelf::MostRows(parts.source.dataset));
  const auto [host, on_device] = RowShelf::FootprintOf(parts.source, device, places, part_rows);
  return {host + room.pin_bytes, on_device + room.list_bytes};
}

PartShelf::PartShelf(const Resources& resources, const PagedParts& parts, Device& device,
                     PartsSize room, const ScanShape& scan, std::vector<Stay> stays)
    : parts_(parts),
      room_(room),
      stays_(std::move(stays)),
      rows_(resources.memory, parts.source, device,
            std::min(room.rows, RowShelf::MostRows(parts.source.dataset))),
      scanner_(resources, scan, Caching::kNever),
      uploader_(resources.memory, device) {
  scanner_.StopOn(stop_.get_token());
}

// Parts come in the order of their first steps. So once those that have ended are dropped, all that
// are here when one is due are due too, and the room holds them.
void PartShelf::Hold(Range steps) {
  const Stopwatch watch;
  const auto is_due = [&](size_t stay) { return stays_[stay].steps.begin < steps.end; };
  while (true) {
    if (coming_.valid()) {
      const bool ready = coming_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      if (!ready && !is_due(next_ - 1)) break;
      FinishNext();
    }
    DropBefore(steps.begin);
    while (next_ < stays_.size() && stays_[next_].steps.end <= steps.begin) ++next_;
    if (next_ == stays_.size()) break;
    const auto early = std::ranges::count_if(
        held_, [&](const Paged& one) { return one.stay.steps.begin >= steps.end; });
    const bool fits = (used_ + parts_.SizeOf(stays_[next_].part)).FitsIn(room_);
    if (!is_due(next_) && (!fits || early >= kMostPartsAhead)) break;
    StartNext();
  }
  wait_seconds_ += watch.Seconds();
  lists_.clear();
  for (const Paged& one : held_) lists_.push_back(&one.lists);
  std::ranges::sort(lists_, {}, [](const PartLists* one) { return one->offsets.rows.begin; });
}

void PartShelf::DropBefore(uint64_t step) {
  std::erase_if(held_, [&](const Paged& one) {
    if (one.stay.steps.end > step) return false;
    rows_.Unpin(one.delivery.pinned.span());
    used_ = used_ - parts_.SizeOf(one.stay.part);
    return true;
  });
}

void PartShelf::StartNext() {
  const Stay stay = stays_[next_++];
  used_ = used_ + parts_.SizeOf(stay.part);
  ++paged_;
  coming_ = std::async(std::launch::async, [this, stay] {
    return Paged{stay,
                 {scanner_, uploader_, parts_.graph, parts_.source.parts.nodes(stay.part),
                  parts_.edges(stay.part), parts_.weights},
                 rows_.Read(scanner_, uploader_, stay.part)};
  });
}

void PartShelf::FinishNext() {
  RowShelf::Delivery& delivery = held_.emplace_back(coming_.get()).delivery;
  rows_.Shelve(delivery);
  delivery.arrivals = {};
  delivery.rows = {};
}

void PartShelf::Record(Profile& profile) const {
  RecordStorage(scanner_, profile);
  profile.uploaded_bytes += uploader_.copied_bytes();
  profile.parts_paged += paged_;
  profile.paging_wait_seconds += wait_seconds_;
}

}  // namespace sluice
