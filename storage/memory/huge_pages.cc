#include "storage/memory/huge_pages.h"

#include <sys/mman.h>

#include <algorithm>

namespace sluice {
namespace {

std::byte* MapHugePages(uint64_t bytes) {
  constexpr uint64_t kPadding = HugePages::kPageBytes;
  void* const mapped = mmap(nullptr, bytes + kPadding, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const uint64_t head = -reinterpret_cast<uintptr_t>(mapped) % kPadding;
  std::byte* const data = static_cast<std::byte*>(mapped) + head;
  if (head > 0) munmap(mapped, head);
  munmap(data + bytes, kPadding - head);
  madvise(data, bytes, MADV_HUGEPAGE);  // Advice only.
  return data;
}

}  // namespace

// Pages move one at a time, since a run may span several of the kernel's mappings, and one call
// cannot.
std::byte* HugePages::Join(std::span<const Run> runs, uint64_t bytes) {
  if (runs.size() == 1 && runs[0].size() == bytes) return runs[0].data();
  std::byte* data = MapHugePages(bytes);
  bool moves = data != nullptr;
  uint64_t filled = 0;
  for (const Run run : runs) {
    for (uint64_t at = 0; at < run.size(); at += kPageBytes, filled += kPageBytes) {
      if (moves && mremap(&run[at], kPageBytes, kPageBytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                          data + filled) == MAP_FAILED) {
        // The call may have unmapped its target, so those addresses are no longer ours to use or to
        // unmap. The buffer is made of fresh pages instead.
        munmap(data, filled);
        munmap(data + filled + kPageBytes, bytes - filled - kPageBytes);
        data = MapHugePages(bytes);
        moves = false;
      }
      if (!moves) munmap(&run[at], kPageBytes);
    }
  }
  return data;
}

HugePages::~HugePages() {
  for (const auto& [data, bytes] : idle_) munmap(data, bytes);
}

HugePages::Run HugePages::TakeWhole(uint64_t bytes) {
  auto best = idle_.end();
  for (auto next = idle_.begin(); next != idle_.end(); ++next) {
    if (next->second >= bytes && (best == idle_.end() || next->second < best->second)) best = next;
  }
  if (best == idle_.end()) return {};
  best->second -= bytes;
  const Run run(best->first + best->second, bytes);
  if (best->second == 0) idle_.erase(best);
  return run;
}

std::vector<HugePages::Run> HugePages::Take(uint64_t bytes) {
  std::vector<Run> runs;
  while (bytes > 0 && !idle_.empty()) {
    const uint64_t longest =
        std::ranges::max_element(idle_, {}, [](const auto& run) { return run.second; })->second;
    bytes -= runs.emplace_back(TakeWhole(std::min(bytes, longest))).size();
  }
  return runs;
}

void HugePages::Free(Run run) {
  const auto joins_next = [&](auto first) {
    const auto next = std::next(first);
    if (next == idle_.end() || first->first + first->second != next->first) return;
    first->second += next->second;
    idle_.erase(next);
  };
  const auto freed = idle_.emplace(run.data(), run.size()).first;
  joins_next(freed);
  if (freed != idle_.begin()) joins_next(std::prev(freed));
}

}  // namespace sluice
