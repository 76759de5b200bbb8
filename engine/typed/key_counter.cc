#include "engine/typed/key_counter.h"

#include <algorithm>

#include "storage/base/keyed_random.h"

namespace sluice {
namespace {

constexpr uint64_t kCounterSlots = 1 << 16;
constexpr uint64_t kCounterProbes = 4;
constexpr uint64_t kMostCounterSortBytes = MiB(128);

}  // namespace

uint64_t KeyCounter::Footprint() { return ChargeFor<Slot>(kCounterSlots) + (2 * kLeastSortMemory); }

KeyCounter::KeyCounter(const Resources& resources, uint64_t most_keys)
    : resources_(resources),
      most_keys_(most_keys),
      slots_(resources.memory.AllocateArray<Slot>(kCounterSlots, "counting categories")) {
  std::ranges::fill(slots_, Slot{});
}

void KeyCounter::Add(uint64_t key) {
  const uint64_t home = Mix64(key);
  for (uint64_t probe = 0; probe < kCounterProbes; ++probe) {
    Slot& slot = slots_[(home + probe) % kCounterSlots];
    if (slot.key != key && slot.count > 0) continue;
    slot = {key, slot.count + 1};
    return;
  }
  if (!others_) {
    // The rest of the memory is left for the caller's streams.
    const uint64_t bytes = resources_.memory.available() / 4;
    others_.emplace(resources_, std::clamp(bytes, kLeastSortMemory, kMostCounterSortBytes),
                    most_keys_);
  }
  others_->Add(key);
}

void KeyCounter::Finish(const std::function<void(uint64_t key, uint64_t count)>& visit) {
  for (const Slot& slot : slots_) {
    if (slot.count > 0) visit(slot.key, slot.count);
  }
  if (!others_) return;
  Slot run;
  others_->Finish([&](std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) {
      if (key != run.key && run.count > 0) {
        visit(run.key, run.count);
        run.count = 0;
      }
      run = {key, run.count + 1};
    }
  });
  visit(run.key, run.count);
}

}  // namespace sluice
