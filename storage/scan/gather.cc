#include "storage/scan/gather.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr size_t kPrefetchDistance = 32;

// Replaces the leading indices that fall in `pieces`, and returns the rest.
template <typename Element>
std::span<uint64_t> Replace(std::span<uint64_t> list, std::span<const Piece> pieces,
                            uint64_t& largest) {
  size_t next = 0;
  uint64_t seen = 0;
  for (const Piece& piece : pieces) {
    const uint64_t first = piece.offset / sizeof(Element);
    const uint64_t end = piece.end() / sizeof(Element);
    const auto* elements = reinterpret_cast<const Element*>(piece.bytes.data());
    for (; next < list.size() && list[next] < end; ++next) {
      const uint64_t ahead = list[std::min(next + kPrefetchDistance, list.size() - 1)];
      __builtin_prefetch(elements + (std::min(ahead, end) - first));
      list[next] = elements[list[next] - first];
      seen = std::max(seen, list[next]);
    }
  }
  largest = seen;
  return list.subspan(next);
}

}  // namespace

void FailOutOfRange(const BlockFile& file) {
  Fail(ErrorKind::kDamaged, "{}: is damaged: it holds a value out of range; import it again",
       file.data().path().string());
}

void GatherInPlace(Scanner& scanner, const BlockFile& file, uint32_t width, uint64_t element_limit,
                   std::span<const std::span<uint64_t>> lists) {
  ThreadPool& pool = scanner.resources().pool;
  BlockSet wanted(scanner.resources().memory, file.bytes());
  pool.ParallelFor(lists.size(), [&](size_t task, int) {
    const std::span<uint64_t> list = lists[task];
    if (!list.empty() && list.back() >= file.bytes() / width) FailOutOfRange(file);
    for (const uint64_t index : list) wanted.Add(index * width, 1);
  });
  std::vector<std::span<uint64_t>> rest(lists.begin(), lists.end());
  scanner.Scan(file, wanted, [&](std::span<const Piece> pieces) {
    pool.ParallelFor(rest.size(), [&](size_t task, int) {
      uint64_t largest = 0;
      rest[task] = width == sizeof(uint32_t) ? Replace<uint32_t>(rest[task], pieces, largest)
                                             : Replace<uint64_t>(rest[task], pieces, largest);
      if (largest >= element_limit) FailOutOfRange(file);
    });
  });
}

}  // namespace sluice
