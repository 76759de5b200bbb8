#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "storage/format/block_file.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Throws kDamaged, for a file that passes its checksums and still holds a value that cannot be
// right.
[[noreturn]] void FailOutOfRange(const BlockFile& file);

// Treats `file` as an array of unsigned integers of `width` bytes, 4 or 8, and replaces each index
// in each list by the element there. All lists share one scan. Each list ascends, repeats allowed.
// An index past the end, or an element that is not below `element_limit`, throws kDamaged.
void GatherInPlace(Scanner& scanner, const BlockFile& file, uint32_t width, uint64_t element_limit,
                   std::span<const std::span<uint64_t>> lists);

inline constexpr uint64_t kMostShuffledIndices = 1 << 24;

// As GatherInPlace, for one list in any order. `order` and `sorted` are scratch, at least as long.
void GatherShuffled(Scanner& scanner, const BlockFile& file, uint32_t width, uint64_t element_limit,
                    std::span<uint64_t> list, std::span<uint64_t> order,
                    std::span<uint64_t> sorted);

// Row numbers that ascend, repeats allowed, each above `shift` bits of something else.
struct RowList {
  std::span<const uint64_t> keys;
  void* out = nullptr;  // The buffer that gets the rows, packed.
  int shift = 0;
};

// Adds to `wanted` the blocks that hold the first `bytes` of each listed row.
void MarkRows(ThreadPool& pool, std::span<const RowList> lists, uint64_t row_bytes, uint64_t bytes,
              BlockSet& wanted);

// Copies the first `bytes` of each listed row of a file that has one every `row_bytes`. All lists
// share one scan.
void GatherRows(Scanner& scanner, const BlockFile& file, uint64_t row_bytes, uint64_t bytes,
                std::span<const RowList> lists);

// Copies each listed row to the row of `out` that its key's low bits name.
void ScatterRows(Scanner& scanner, const BlockFile& file, uint64_t row_bytes, const RowList& list);

// Asks for the start of a row that is at a random place in memory. The processor finds the rest.
inline void PrefetchRow(const std::byte* row, uint64_t bytes) {
  for (uint64_t at = 0; at < std::min<uint64_t>(bytes, 512); at += 64)
    __builtin_prefetch(row + at, 0, 2);  // More misses overlap on the way to L2.
}

// Receives a stream of bytes, in pieces of any size.
using ByteSink = std::function<void(std::span<const std::byte>)>;

// ScanBytes and ScanRows hand over some bytes of `file`, or some rows in strictly ascending order,
// as one stream.
void ScanBytes(Scanner& scanner, const BlockFile& file, Range bytes, const ByteSink& sink,
               Caching caching = Caching::kNever);
void ScanRows(Scanner& scanner, const BlockFile& file, uint64_t row_bytes,
              std::span<const uint64_t> rows, const ByteSink& sink);

// ScanRows' step, for a scan that has other work too. Returns the rows that have yet to end.
std::span<const uint64_t> PassOnRows(std::span<const Piece> pieces, uint64_t row_bytes,
                                     std::span<const uint64_t> rows, const ByteSink& sink);

// Calls visit(id) for some of the ids in a file of unsigned integers of `width` bytes, 4 or 8.
template <typename Visit>
void ScanIds(Scanner& scanner, const BlockFile& file, uint32_t width, Range ids,
             const Visit& visit) {
  const auto visit_as = [&]<typename Id>(Id /*type*/) {
    ScanBytes(
        scanner, file, {ids.begin * width, ids.end * width}, [&](std::span<const std::byte> bytes) {
          for (const Id id :
               std::span(reinterpret_cast<const Id*>(bytes.data()), bytes.size() / sizeof(Id)))
            visit(id);
        });
  };
  width == sizeof(uint32_t) ? visit_as(uint32_t{}) : visit_as(uint64_t{});
}

// Some bytes of a file, and where to put them.
struct Extent {
  uint64_t end() const { return offset + out.size(); }

  uint64_t offset = 0;
  std::span<std::byte> out;
};

// Fills extent(0) to extent(count - 1) in one scan. They are within the file, and their offsets
// ascend, repeats allowed.
void GatherExtents(Scanner& scanner, const BlockFile& file, size_t count,
                   const std::function<Extent(size_t)>& extent);

}  // namespace sluice
