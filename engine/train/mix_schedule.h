// Which parts share each step of an epoch, with `--sync mixed`.
//
// The parts are shuffled, and each is dealt to the *slot* that has fewest training nodes so far. A
// slot takes its parts in turn, and spreads their nodes evenly over the epoch. So every step has
// nodes from every slot, and the slots change parts at different steps. With parts A to D of 6, 4,
// 4 and 2 training nodes, two slots and a batch size of 4:
//
//   step     0     1     2     3
//   slot 0   A A   A A   A A   D D
//   slot 1   B B   B B   C C   C C
//
// A batch never spans two parts, so a slot whose parts are small has several batches in a step.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "storage/base/keyed_random.h"

namespace sluice {

// One part's batch in one step.
struct MixedBatch {
  uint64_t step = 0;
  uint32_t slot = 0;
  uint32_t part = 0;
  uint64_t position = 0;    // Its number among the part's batches.
  uint32_t batch_size = 0;  // The seeds in each of the part's batches but the last.
  uint32_t seeds = 0;
};

class MixSchedule {
 public:
  // The heap memory that a schedule takes for each part, in bytes.
  static constexpr uint64_t kBytesPerPart = 64;

  // The most seeds that a batch has, under any key.
  static uint32_t MostSeeds(std::span<const uint64_t> seeds, uint32_t batch_size, uint32_t slots);

  // Part i has seeds[i] training nodes, and at least `slots` parts have some.
  MixSchedule(std::span<const uint64_t> seeds, uint32_t batch_size, uint32_t slots, RandomKey key);

  uint32_t slots() const { return slots_.size(); }

 private:
  friend class MixCursor;

  struct Turn {
    uint32_t part;
    uint64_t first;  // The seeds of the slot's earlier turns.
    uint64_t seeds;
  };
  struct Slot {
    std::vector<Turn> turns;
    uint64_t seeds = 0;
    uint32_t batch_size = 0;
  };

  MixedBatch BatchAt(uint32_t slot, size_t turn, uint64_t position) const;

  uint64_t seeds_;
  uint32_t batch_size_;
  std::vector<Slot> slots_;
};

// Goes through the batches of one worker's slots: by step, and within a step by slot.
class MixCursor {
 public:
  // Slot i is that of worker i % workers. The schedule outlives the cursor.
  MixCursor(const MixSchedule& schedule, uint32_t worker, uint32_t workers, uint64_t first_step);

  // The next batch, or none after the last.
  const std::optional<MixedBatch>& next() const { return next_; }
  void Advance();

  // The part that each slot is at, and then the first part that any slot will move on to.
  std::vector<uint32_t> Upcoming() const;

 private:
  struct Head {
    MixedBatch batch;
    size_t turn;
  };

  void FindNext();

  const MixSchedule& schedule_;
  std::vector<Head> heads_;  // One for each slot that has batches left, in the slots' order.
  std::optional<MixedBatch> next_;
  size_t next_head_ = 0;
};

}  // namespace sluice
