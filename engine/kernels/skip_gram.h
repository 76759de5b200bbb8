// Skip-gram with negative sampling (Mikolov et al. 2013). The loss of a pair is
//
//   -log s(centre . context) - the sum over its negatives of log s(-centre . negative)
//
// A group of pairs shares its negatives, as in Ji et al. (2016), so that each negative is fetched
// once for many pairs, and all of a group's sigmoids are a few vector instructions.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "storage/table/table_shape.h"

namespace sluice {

inline constexpr size_t kGroupPairs = 16;
inline constexpr uint32_t kMaxPairNegatives = 64;

// Names a row of one of a job's two arrays. Each row has only one slot.
using Slot = uint32_t;
inline constexpr Slot kSecondArray = Slot{1} << 31;

struct Pair {
  Slot centre;
  Slot context;
};

struct SkipGramJob {
  static size_t ScratchFloats(const TableShape& shape, uint32_t negatives) {
    return ((negatives + 2) * shape.width()) +
           ((negatives + 1) * kGroupPairs * (TableShape::kLineFloats + 1));
  }

  const TableShape& shape;
  std::array<float*, 2> arrays;
  uint32_t negatives = 0;
  float lr = 0;
};

// Takes a step for each group of `pairs` in turn, and returns the sum of their losses. `negatives`
// has job.negatives slots for each group; a pair skips those that are its own rows. Threads may
// share rows with no lock, and then now and again lose an update (Recht et al. 2011).
double TrainPairs(const SkipGramJob& job, std::span<const Pair> pairs, const Slot* negatives,
                  float* scratch);

// One step of the optimiser on `row`. `descent` is the negated gradient, with shape.width() values.
void StepRow(const TableShape& shape, float lr, const float* descent, float* row);

}  // namespace sluice
