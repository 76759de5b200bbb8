#include "storage/scan/gather.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "storage/base/fail.h"
#include "storage/sort/key_sort.h"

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

void GatherShuffled(Scanner& scanner, const BlockFile& file, uint32_t width, uint64_t element_limit,
                    std::span<uint64_t> list, std::span<uint64_t> order,
                    std::span<uint64_t> sorted) {
  for (size_t i = 0; i < list.size(); ++i) order[i] = (list[i] * kMostShuffledIndices) + i;
  SortKeys(order.first(list.size()));
  for (size_t i = 0; i < list.size(); ++i) sorted[i] = order[i] / kMostShuffledIndices;
  GatherInPlace(scanner, file, width, element_limit, std::array{sorted.first(list.size())});
  for (size_t i = 0; i < list.size(); ++i) list[order[i] % kMostShuffledIndices] = sorted[i];
}

void GatherExtents(Scanner& scanner, const BlockFile& file, size_t count,
                   const std::function<Extent(size_t)>& extent) {
  BlockSet wanted(scanner.resources().memory, file.bytes());
  for (size_t i = 0; i < count; ++i) {
    if (const Extent one = extent(i); !one.out.empty()) wanted.Add(one.offset, one.out.size());
  }
  size_t next = 0;
  scanner.Scan(file, wanted, [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      while (next < count && extent(next).end() <= piece.offset) ++next;
      for (size_t i = next; i < count; ++i) {
        const Extent one = extent(i);
        if (one.offset >= piece.end()) break;
        const Range both{std::max(one.offset, piece.offset), std::min(one.end(), piece.end())};
        if (both.begin >= both.end) continue;
        std::memcpy(&one.out[both.begin - one.offset], &piece.bytes[both.begin - piece.offset],
                    both.size());
      }
    }
  });
}

}  // namespace sluice
