#include "engine/rows/part_shelf.h"

#include <set>
#include <utility>

#include "engine/rows/scan_profile.h"
#include "storage/base/stopwatch.h"

namespace sluice {

ShelfPager::ShelfPager(const Resources& resources, const PartSource& source, const Graph& graph,
                       Device& device, const ShelfPlan& plan, PartShelf& shelf)
    : source_(source),
      graph_(graph),
      plan_(plan),
      shelf_(shelf),
      scanner_(resources, plan.scan, Caching::kNever),
      uploader_(resources.memory, device) {
  scanner_.StopOn(stop_.get_token());
  for (const auto& [part, contents] : shelf) used_ = used_ + plan.part_bytes[part];
}

ShelfPager::~ShelfPager() {
  stop_.request_stop();
  std::erase_if(shelf_, [](const auto& entry) { return entry.second == nullptr; });
}

const ShelvedPart& ShelfPager::Get(std::span<const uint32_t> wanted) {
  const Stopwatch watch;
  const uint32_t part = wanted.front();
  if (!Has(part)) {
    Finish();
    MakeRoom(wanted, 0);
    Start(part);
  }
  if (coming_part_ == part) Finish();
  wait_seconds_ += watch.Seconds();
  if (!coming_.valid()) {
    const auto missing = std::ranges::find_if(wanted, [&](uint32_t one) { return !Has(one); });
    if (missing != wanted.end() && MakeRoom(wanted, missing - wanted.begin())) Start(*missing);
  }
  return *shelf_.at(part);
}

// Makes room for wanted[missing], unless that would evict a part that has to stay.
bool ShelfPager::MakeRoom(std::span<const uint32_t> wanted, size_t missing) {
  std::set<uint32_t> staying;
  for (const uint32_t part : missing == 0 || plan_.cycles ? wanted.first(missing) : wanted) {
    if (Has(part)) staying.insert(part);
  }
  const PlacedBytes bytes = plan_.part_bytes[wanted[missing]];
  PlacedBytes least = bytes;
  for (const uint32_t part : staying) least = least + plan_.part_bytes[part];
  if (!least.FitsIn(plan_.capacity)) return false;

  const auto fits = [&] { return (used_ + bytes).FitsIn(plan_.capacity); };
  const auto evict = [&](uint32_t part) {
    if (shelf_.erase(part) > 0) used_ = used_ - plan_.part_bytes[part];
  };
  const std::set<uint32_t> listed(wanted.begin(), wanted.end());
  for (auto next = shelf_.begin(); next != shelf_.end() && !fits();) {
    if (const uint32_t part = (next++)->first; !listed.contains(part)) evict(part);
  }
  for (size_t i = wanted.size(); i-- > missing && !fits();) {
    // A part that is listed twice is wanted at the first of its places.
    if (Has(wanted[i]) && std::ranges::count(wanted.first(i), wanted[i]) == 0) evict(wanted[i]);
  }
  return true;
}

void ShelfPager::Start(uint32_t part) {
  KeptRows rows = source_.keeper.Allocate(uploader_, source_.rows(part));
  coming_ = std::async(std::launch::async, [this, part, rows = std::move(rows)]() mutable {
    auto whole = std::make_unique<ShelvedPart>(ShelvedPart{
        {scanner_, source_.dataset, source_.parts, part, source_.halo_limit}, std::move(rows)});
    const PartIndex& index = whole->index;
    if (plan_.lists)
      whole->lists = std::make_unique<PartLists>(scanner_, graph_, index.own(), plan_.weights);
    source_.keeper.Fill(scanner_.resources().pool, uploader_, whole->rows, graph_,
                        [&](const BlockFile& table, const ByteSink& sink) {
                          source_.parts.ScanRows(scanner_, table, part, index.halo(), sink);
                        });
    return whole;
  });
  coming_part_ = part;
  shelf_[part] = nullptr;
  used_ = used_ + plan_.part_bytes[part];
  ++paged_;
}

void ShelfPager::Finish() {
  if (coming_.valid()) shelf_[coming_part_] = coming_.get();
}

void ShelfPager::Record(Profile& profile) const {
  RecordStorage(scanner_, profile);
  profile.uploaded_bytes += uploader_.copied_bytes();
  profile.parts_paged += paged_;
  profile.paging_wait_seconds += wait_seconds_;
}

}  // namespace sluice
