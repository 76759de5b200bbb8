#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "storage/segments/draft.h"
#include "storage/sort/record_sorter.h"

namespace sluice {

// Sorts examples that come in any order, and merges them with those that the task has. It keeps the
// task's `splits`, `spans` and counts; the rest of its `info` must be final. A split that gains and
// loses nothing keeps its file.
//
// A node task has one example for each node and time. A new one replaces one that the task has, in
// whichever split. In a link task the label is the destination, and every example is kept.
class TaskWriter {
 public:
  struct Rules {
    // Whether an example that replaces a stored one takes its split, and not the one it came with.
    bool keep_splits = false;
    // Optional: is told of each new example of a node task that is dropped because one with a lower
    // tag has its node and time. `differs` says whether their labels or splits do.
    std::function<void(uint64_t tag, uint64_t kept_tag, bool differs)> repeated;
  };

  static uint64_t LeastMemory(const TaskTable& task);

  // `task` is an index into the draft's tasks. The writer works in `memory` bytes, or in less if
  // `most_examples` need less.
  TaskWriter(Draft& draft, uint32_t task, uint64_t memory, uint64_t most_examples);

  // `label` has label_bytes() bytes. The time is kEndOfTime in a task that has none. `tag` is the
  // caller's own, such as a row's number, and is below 2^62.
  void Add(const TimedNode& example, Split split, std::span<const std::byte> label,
           uint64_t tag = 0);
  void Finish(const Rules& rules);
  void Finish() { Finish({}); }

 private:
  Draft& draft_;
  TaskTable& task_;
  RecordSorter sorter_;
};

}  // namespace sluice
