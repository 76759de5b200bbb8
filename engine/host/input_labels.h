#pragma once

#include <cstdint>
#include <span>

#include "engine/sample/input_seeds.h"

namespace sluice {

// The labels of a typed loader's input nodes. A split's examples bring theirs. Those of any other
// inputs are found in one pass over the task's splits, as TypedLoader describes, and kept.
class InputLabels {
 public:
  // The most memory that the constructor takes, in bytes.
  static uint64_t Footprint(const InputList& list);

  // `list` outlives the labels.
  InputLabels(const Resources& resources, const InputList& list);

  // The list's task, if that labels nodes. Otherwise null.
  const TaskTable* task() const { return task_; }
  // The stored label of a batch's input i. Empty if it has none.
  std::span<const std::byte> Of(const InputSeeds& seeds, size_t i) const;

 private:
  void Match(std::span<const TimedNode> sorted, TimedNode example,
             std::span<const std::byte> label) const;

  const InputList& list_;
  const TaskTable* task_;
  Buffer labels_;            // One for each input.
  Array<uint8_t> examples_;  // The examples that fit each input: 0, 1, or 2 for more.
};

}  // namespace sluice
