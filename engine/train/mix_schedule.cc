#include "engine/train/mix_schedule.h"

#include <algorithm>
#include <numeric>

#include "storage/base/arithmetic.h"

namespace sluice {
namespace {

// The seeds that a slot with `some` of `all` the seeds gives to a step, rounded up.
uint32_t ShareOfStep(uint64_t some, uint64_t all, uint32_t batch_size) {
  return static_cast<uint32_t>(((__uint128_t{some} * batch_size) + all - 1) / all);
}

}  // namespace

// A slot is dealt a part only while it has no more than the mean.
uint32_t MixSchedule::MostSeeds(std::span<const uint64_t> seeds, uint32_t batch_size,
                                uint32_t slots) {
  const uint64_t all = std::reduce(seeds.begin(), seeds.end());
  const uint64_t largest = std::ranges::max(seeds);
  const uint64_t parts = seeds.size() - std::ranges::count(seeds, 0);
  const uint64_t in_slot = largest + (parts > slots ? (all - largest) / slots : 0);
  return std::min<uint64_t>(ShareOfStep(in_slot, all, batch_size), largest);
}

MixSchedule::MixSchedule(std::span<const uint64_t> seeds, uint32_t batch_size, uint32_t slots,
                         RandomKey key)
    : seeds_(std::reduce(seeds.begin(), seeds.end())), batch_size_(batch_size), slots_(slots) {
  const RandomPermutation shuffle(seeds.size(), key);
  for (size_t i = 0; i < seeds.size(); ++i) {
    const auto part = static_cast<uint32_t>(shuffle(i));
    if (seeds[part] == 0) continue;
    Slot& slot = *std::ranges::min_element(slots_, {}, &Slot::seeds);
    slot.turns.push_back({part, slot.seeds, seeds[part]});
    slot.seeds += seeds[part];
  }
  for (Slot& slot : slots_) slot.batch_size = ShareOfStep(slot.seeds, seeds_, batch_size);
}

// A batch is as far through the epoch's steps as its first seed is through its slot's seeds. Later
// slots go by a later seed of the batch, so that slots which skip steps do not skip the same ones.
MixedBatch MixSchedule::BatchAt(uint32_t slot, size_t turn, uint64_t position) const {
  const Slot& own = slots_[slot];
  const auto [part, first, seeds] = own.turns[turn];
  const uint64_t before = position * own.batch_size;
  const uint64_t count = std::min<uint64_t>(own.batch_size, seeds - before);
  const __uint128_t place = (__uint128_t{first + before} * slots()) + (__uint128_t{slot} * count);
  const __uint128_t in_epoch = place * seeds_ / (__uint128_t{own.seeds} * slots());
  return {.step = static_cast<uint64_t>(in_epoch / batch_size_),
          .slot = slot,
          .part = part,
          .position = position,
          .batch_size = own.batch_size,
          .seeds = static_cast<uint32_t>(count)};
}

MixCursor::MixCursor(const MixSchedule& schedule, uint32_t worker, uint32_t workers,
                     uint64_t first_step)
    : schedule_(schedule) {
  for (uint32_t slot = worker; slot < schedule.slots(); slot += workers)
    heads_.push_back({schedule.BatchAt(slot, 0, 0), 0});
  FindNext();
  while (next_ && next_->step < first_step) Advance();
}

void MixCursor::FindNext() {
  const auto head =
      std::ranges::min_element(heads_, {}, [](const Head& one) { return one.batch.step; });
  next_head_ = head - heads_.begin();
  next_ = head == heads_.end() ? std::nullopt : std::optional(head->batch);
}

void MixCursor::Advance() {
  auto& [batch, turn] = heads_[next_head_];
  const std::vector<MixSchedule::Turn>& turns = schedule_.slots_[batch.slot].turns;
  if ((batch.position + 1) * batch.batch_size < turns[turn].seeds) {
    batch = schedule_.BatchAt(batch.slot, turn, batch.position + 1);
  } else if (++turn < turns.size()) {
    batch = schedule_.BatchAt(batch.slot, turn, 0);
  } else {
    heads_.erase(heads_.begin() + static_cast<ptrdiff_t>(next_head_));
  }
  FindNext();
}

std::vector<uint32_t> MixCursor::Upcoming() const {
  std::vector<uint32_t> parts;
  std::vector<MixedBatch> later;
  for (const auto& [batch, turn] : heads_) {
    parts.push_back(batch.part);
    if (turn + 1 < schedule_.slots_[batch.slot].turns.size())
      later.push_back(schedule_.BatchAt(batch.slot, turn + 1, 0));
  }
  if (!later.empty()) parts.push_back(std::ranges::min(later, {}, &MixedBatch::step).part);
  return parts;
}

}  // namespace sluice
