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
constexpr size_t kRowsAhead = 8;
constexpr size_t kRowsInTask = 512;
constexpr size_t kKeysInRun = 32;
constexpr size_t kLeastKeysInTask = 4096;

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

// Calls take(i, skipped, part) for the part of each row that is in `pieces`, from row `next` on.
// Returns the first row that has yet to end.
template <typename Take>
size_t VisitRows(std::span<const Piece> pieces, const RowList& list, size_t next,
                 uint64_t row_bytes, uint64_t bytes, const Take& take) {
  for (const Piece& piece : pieces) {
    const auto offset_of = [&](size_t i) { return (list.keys[i] >> list.shift) * row_bytes; };
    for (size_t i = next; i < list.keys.size() && offset_of(i) < piece.end(); ++i) {
      const uint64_t ahead = offset_of(std::min(i + kPrefetchDistance, list.keys.size() - 1));
      __builtin_prefetch(piece.bytes.data() +
                         (std::clamp(ahead, piece.offset, piece.end()) - piece.offset));
      const Range row{offset_of(i), offset_of(i) + bytes};
      const Range both{std::max(row.begin, piece.offset), std::min(row.end, piece.end())};
      take(i, both.begin - row.begin, piece.bytes.subspan(both.begin - piece.offset, both.size()));
      if (row.end <= piece.end()) next = i + 1;
    }
  }
  return next;
}

BlockSet BlocksOf(Scanner& scanner, const BlockFile& file, uint64_t row_bytes, uint64_t bytes,
                  std::span<const RowList> lists) {
  Range rows{UINT64_MAX, 0};
  for (const RowList& list : lists) {
    if (list.keys.empty()) continue;
    const uint64_t last = list.keys.back() >> list.shift;
    if (last >= file.bytes() / row_bytes) FailOutOfRange(file);
    rows = {std::min(rows.begin, list.keys.front() >> list.shift), std::max(rows.end, last + 1)};
  }
  BlockSet wanted(scanner.resources().memory,
                  Range{std::min(rows.begin, rows.end) * row_bytes, rows.end * row_bytes});
  MarkRows(scanner.resources().pool, lists, row_bytes, bytes, wanted);
  return wanted;
}

}  // namespace

void FailOutOfRange(const BlockFile& file) {
  Fail(ErrorKind::kDamaged, "{}: is damaged: it holds a value out of range; import it again",
       file.data().path().string());
}

void MarkRows(ThreadPool& pool, std::span<const RowList> lists, uint64_t row_bytes, uint64_t bytes,
              BlockSet& wanted) {
  pool.ParallelFor(lists.size(), [&](size_t task, int) {
    const RowList& list = lists[task];
    const auto add = [&wanted, list, row_bytes, bytes](Range some) {
      const auto offset_of = [&](size_t i) { return (list.keys[i] >> list.shift) * row_bytes; };
      for (Range run{some.begin, 0}; run.begin < some.end; run.begin = run.end) {
        run.end = std::min(run.begin + kKeysInRun, some.end);
        // Once other lists have marked most of the file, few runs have a block to add.
        if (wanted.HasAll({offset_of(run.begin), offset_of(run.end - 1) + bytes})) continue;
        for (size_t i = run.begin; i < run.end; ++i) wanted.Add(offset_of(i), bytes);
      }
    };
    pool.ParallelRanges(list.keys.size(), pool.PiecesFor(lists.size()), kLeastKeysInTask, add);
  });
}

void GatherInPlace(Scanner& scanner, const BlockFile& file, uint32_t width, uint64_t element_limit,
                   std::span<const std::span<uint64_t>> lists) {
  ThreadPool& pool = scanner.resources().pool;
  std::vector<RowList> rows;
  rows.reserve(lists.size());
  for (const std::span<uint64_t> list : lists) rows.push_back({.keys = list});
  const BlockSet wanted = BlocksOf(scanner, file, width, width, rows);
  std::vector<std::span<uint64_t>> rest(lists.begin(), lists.end());
  const size_t parts = pool.PiecesFor(lists.size());
  scanner.Scan(file, wanted, [&](std::span<const Piece> pieces) {
    const auto replace = [&](std::span<uint64_t> list) {
      uint64_t largest = 0;
      list = width == sizeof(uint32_t) ? Replace<uint32_t>(list, pieces, largest)
                                       : Replace<uint64_t>(list, pieces, largest);
      if (largest >= element_limit) FailOutOfRange(file);
      return list;
    };
    pool.ParallelFor(rest.size(), [&](size_t task, int) {
      std::span<uint64_t>& list = rest[task];
      if (parts == 1) {
        list = replace(list);
        return;
      }
      const size_t here =
          std::ranges::lower_bound(list, pieces.back().end() / width) - list.begin();
      pool.ParallelRanges(here, parts, kLeastKeysInTask,
                          [&](Range some) { replace(list.subspan(some.begin, some.size())); });
      list = list.subspan(here);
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

void GatherRows(Scanner& scanner, const BlockFile& file, uint64_t row_bytes, uint64_t bytes,
                std::span<const RowList> lists) {
  std::vector<size_t> next(lists.size());
  const auto copy = [&](std::span<const Piece> pieces) {
    scanner.resources().pool.ParallelFor(lists.size(), [&](size_t task, int) {
      const auto take = [out = static_cast<std::byte*>(lists[task].out), bytes](
                            size_t i, uint64_t skipped, std::span<const std::byte> part) {
        std::byte* const to = out + (i * bytes) + skipped;
        // A copy of a known size is one instruction.
        part.size() == sizeof(float) ? std::memcpy(to, part.data(), sizeof(float))
                                     : std::memcpy(to, part.data(), part.size());
      };
      next[task] = VisitRows(pieces, lists[task], next[task], row_bytes, bytes, take);
    });
  };
  scanner.Scan(file, BlocksOf(scanner, file, row_bytes, bytes, lists), copy);
}

void ScatterRows(Scanner& scanner, const BlockFile& file, uint64_t row_bytes, const RowList& list) {
  const auto offset_of = [&](uint64_t key) { return (key >> list.shift) * row_bytes; };
  const auto place_of = [&](uint64_t key) {
    return static_cast<std::byte*>(list.out) +
           ((key & ((uint64_t{1} << list.shift) - 1)) * row_bytes);
  };
  std::span<const uint64_t> rest = list.keys;
  const auto copy = [&](std::span<const Piece> pieces) {
    const uint64_t end = pieces.back().end();
    const size_t begun = std::ranges::lower_bound(rest, end, {}, offset_of) - rest.begin();
    const size_t tasks = CeilDiv(begun, kRowsInTask);
    scanner.resources().pool.ParallelFor(tasks, [&](size_t task, int) {
      const Range part = ShareOf(begun, tasks, task);
      const std::span<const uint64_t> keys = rest.subspan(part.begin, part.size());
      VisitRows(pieces, {.keys = keys, .shift = list.shift}, 0, row_bytes, row_bytes,
                [&](size_t i, uint64_t skipped, std::span<const std::byte> bytes) {
                  PrefetchRow(place_of(keys[std::min(i + kRowsAhead, keys.size() - 1)]), row_bytes);
                  std::memcpy(place_of(keys[i]) + skipped, bytes.data(), bytes.size());
                });
    });
    const bool runs_on = begun > 0 && offset_of(rest[begun - 1]) + row_bytes > end;
    rest = rest.subspan(begun - (runs_on ? 1 : 0));
  };
  scanner.Scan(file, BlocksOf(scanner, file, row_bytes, row_bytes, {&list, 1}), copy);
}

void ScanBytes(Scanner& scanner, const BlockFile& file, Range bytes, const ByteSink& sink,
               Caching caching) {
  if (bytes.size() == 0) return;
  const auto pass_on = [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      const Range both{std::max(bytes.begin, piece.offset), std::min(bytes.end, piece.end())};
      if (both.begin < both.end) sink(piece.bytes.subspan(both.begin - piece.offset, both.size()));
    }
  };
  scanner.Scan(file, BlockSet(bytes), pass_on, caching);
}

void ScanRows(Scanner& scanner, const BlockFile& file, uint64_t row_bytes,
              std::span<const uint64_t> rows, const ByteSink& sink) {
  const RowList list{.keys = rows};
  const auto pass_on = [&](std::span<const Piece> pieces) {
    rows = PassOnRows(pieces, row_bytes, rows, sink);
  };
  scanner.Scan(file, BlocksOf(scanner, file, row_bytes, row_bytes, {&list, 1}), pass_on,
               Caching::kNever);
}

std::span<const uint64_t> PassOnRows(std::span<const Piece> pieces, uint64_t row_bytes,
                                     std::span<const uint64_t> rows, const ByteSink& sink) {
  return rows.subspan(
      VisitRows(pieces, {.keys = rows}, 0, row_bytes, row_bytes,
                [&](size_t, uint64_t, std::span<const std::byte> part) { sink(part); }));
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
