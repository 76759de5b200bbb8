#include "engine/serve/held_parts.h"

#include <algorithm>
#include "storage/base/fail.h"

namespace sluice {

uint64_t HeldParts::Footprint(const Graph& dataset, const StoredParts& parts) {
  uint64_t most = 0;
  for (uint32_t part = 0; part < parts.size(); ++part) {
    const uint64_t rows = parts.nodes(part).size() + parts.halo_size(part);
    most = std::max(most, PartIndex::Footprint(parts.halo_size(part), 0) +
                              BufferManager::Charge(rows * dataset.features().row_bytes()));
  }
  return most;
}

// The part's entry, or null if the caller must wait: for room, or for a call that is reading it.
HeldParts::Entry* HeldParts::FindOrEvict(const PartChoice& choice) {
  auto entry = std::ranges::find(entries_, choice, &Entry::choice);
  if (entry == entries_.end()) {
    if (entries_.size() == room_) {
      const auto unused = std::ranges::find(entries_, 0, &Entry::users);
      if (unused == entries_.end()) return nullptr;
      entries_.erase(unused);
    }
    entry = entries_.insert(entries_.end(), {.choice = choice});
  }
  if (!entry->part && entry->users > 0) return nullptr;
  entries_.splice(entries_.end(), entries_, entry);
  ++entry->users;
  return &*entry;
}

std::shared_ptr<const HeldParts::Part> HeldParts::Get(const PartChoice& choice,
                                                      const std::stop_token& stop) {
  if (choice.part >= parts_.size()) Fail(ErrorKind::kUsage, "there is no part {}", choice.part);
  Entry* entry = nullptr;
  {
    std::unique_lock lock(mutex_);
    ++waiting_;
    changed_.wait(lock, stop, [&] { return (entry = FindOrEvict(choice)) != nullptr; });
    --waiting_;
  }
  if (entry == nullptr) FailInterrupted();
  const std::shared_ptr<Entry> use(entry, [this](Entry* used) {
    const std::scoped_lock lock(mutex_);
    --used->users;
    changed_.notify_all();
  });
  if (!entry->part) {
    std::unique_ptr<Part> part = Read(choice, stop);
    const std::scoped_lock lock(mutex_);
    entry->part = std::move(part);
    changed_.notify_all();
  }
  return {use, entry->part.get()};
}

std::unique_ptr<HeldParts::Part> HeldParts::Read(const PartChoice& choice,
                                                 const std::stop_token& stop) {
  std::unique_ptr<Part> part;
  scanners_.With(stop, [&](Scanner& scanner) {
    part =
        std::make_unique<Part>(Part{{scanner, dataset_, parts_, choice.part, choice.halo_limit}});
    const uint64_t rows = part->index.own().size() + part->index.halo().size();
    part->rows =
        scanner.resources().memory.Allocate(rows * dataset_.features().row_bytes(), "a part");
    parts_.ScanRows(scanner, dataset_.features().file(), choice.part, part->index.halo(),
                    [to = part->rows.data()](std::span<const std::byte> bytes) mutable {
                      to = std::ranges::copy(bytes, to).out;
                    });
  });
  ++paged_;
  return part;
}

}  // namespace sluice
