// The idle pages of large buffers, which serve a later buffer of any size.
//
// The kernel clears a fresh page, which takes about as long as filling it. A window of batches
// frees buffers of some sizes and then wants others, with no room to keep both. So idle pages are
// kept as runs, not as buffers, and those of several runs are moved side by side where no one run
// is long enough. Moving a huge page changes one entry of a page table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "sluice/runtime.h"

namespace sluice {

// Every size and address is a multiple of kPageBytes. It is not thread-safe.
class HugePages {
 public:
  static constexpr uint64_t kPageBytes = MiB(2);

  using Run = std::span<std::byte>;

  // Makes one mapping of `bytes` from `runs`, and from fresh pages if they are too few. Returns
  // null if the system refuses. Either way the runs are used up.
  static std::byte* Join(std::span<const Run> runs, uint64_t bytes);

  HugePages() = default;
  HugePages(const HugePages&) = delete;
  HugePages& operator=(const HugePages&) = delete;
  ~HugePages();

  // Takes `bytes` from the shortest run that has them. Returns an empty run if none has.
  Run TakeWhole(uint64_t bytes);
  // Takes `bytes`, or all that are idle, in few runs.
  std::vector<Run> Take(uint64_t bytes);
  // The run becomes idle.
  void Free(Run run);

 private:
  std::map<std::byte*, uint64_t> idle_;  // Each run's length, by its address. No two runs touch.
};

}  // namespace sluice
