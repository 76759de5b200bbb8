// Gathers and searches in one column, for many batches in one scan.
//
// A batch says what it wants as some *items*, which it numbers as it likes, and as functions of an
// item's number. So no list of rows is built just to be read once. The batches are shared among the
// pool's threads, and the functions of one batch are called by one thread at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "engine/kernels/indexed_rows.h"
#include "storage/dataset/column.h"
#include "storage/scan/gather.h"

namespace sluice {

// Throws kDamaged for a column that holds a value that cannot be right, or has too few rows.
[[noreturn]] void FailOutOfRange(const Column& column);

// The items whose values are in `values`. The items' values ascend.
template <typename Items, typename Value = std::identity>
Range ItemsWithin(const Items& items, Range values, const Value& value = {}) {
  const auto first = [&](uint64_t least) {
    return static_cast<uint64_t>(std::ranges::lower_bound(items, least, {}, value) - items.begin());
  };
  return {first(values.begin), first(values.end)};
}

// One batch's part in a gather. row(item) never descends.
template <typename Row, typename Take>
struct RowReads {
  Range items;
  Row row;
  Take take;
};

// One batch's part in a search. For each item whose rows(item) are not empty, the search finds the
// first of them whose value fails before(item, value), or else their end. It then calls
// found(item, row, value), with a null value for the end. Neither the ranges nor the rows that are
// found descend.
template <typename Rows, typename Before, typename Found>
struct RowSearches {
  Range items;
  Rows rows;
  Before before;
  Found found;
};

namespace column_reads {

inline constexpr uint64_t kItemsAhead = 16;  // How far ahead of its use a row is prefetched.

// Calls step(part, piece) for each batch's part, and for each piece that holds bytes_of(part, item)
// for any item. A step moves the start of part.items past those that it is done with.
template <typename MakePart, typename BytesOf, typename Step>
void Scan(Scanner& scanner, const Column& column, size_t batches, const MakePart& make_part,
          const BytesOf& bytes_of, const Step& step) {
  std::vector<std::invoke_result_t<MakePart, size_t>> parts;
  for (size_t batch = 0; batch < batches; ++batch) {
    if (auto part = make_part(batch); part.items.size() > 0) parts.push_back(std::move(part));
  }
  if (parts.empty()) return;
  ThreadPool& pool = scanner.resources().pool;
  const uint64_t file_bytes = column.readable() ? column.file().bytes() : 0;
  BlockSet wanted(scanner.resources().memory, file_bytes);
  pool.ParallelFor(parts.size(), [&](size_t task, int) {
    const auto part = parts[task];
    uint64_t marked = 0;
    for (uint64_t item = part.items.begin; item < part.items.end; ++item) {
      const Range bytes = bytes_of(part, item);
      if (bytes.size() == 0) continue;
      if (bytes.end > file_bytes) FailOutOfRange(column);
      if (bytes.end <= marked) continue;
      marked = std::max(marked, bytes.begin);
      wanted.Add(marked, bytes.end - marked);
      marked = RoundUp(bytes.end, kBlockBytes);
    }
  });
  if (file_bytes == 0) return;
  scanner.Scan(column.file(), wanted, [&](std::span<const Piece> pieces) {
    pool.ParallelFor(parts.size(), [&](size_t task, int) {
      auto part = parts[task];  // A copy, so that the compiler can keep it in registers.
      for (const Piece& piece : pieces) step(part, piece);
      parts[task].items = part.items;
    });
  });
}

// The elements of a piece, by their rows in the column.
template <typename T>
struct Elements {
  explicit Elements(const Piece& piece)
      : data(reinterpret_cast<const T*>(piece.bytes.data())),
        rows{piece.offset / sizeof(T), piece.end() / sizeof(T)} {}

  const T* At(uint64_t row) const { return data + (row - rows.begin); }
  void Prefetch(uint64_t row) const {
    __builtin_prefetch(At(std::clamp(row, rows.begin, rows.end)));
  }

  const T* data;
  Range rows;
};

}  // namespace column_reads

// For a column of one T in each row: calls take(item, value) for the RowReads that reads_of(batch)
// returns. A row past the end throws kDamaged. `take` may change what `row` says of its item.
template <typename T, typename ReadsOf>
void GatherValues(Scanner& scanner, const Column& column, size_t batches, const ReadsOf& reads_of) {
  static_assert(kBlockBytes % sizeof(T) == 0);
  const auto bytes_of = [](const auto& reads, uint64_t item) {
    return Range{reads.row(item) * sizeof(T), (reads.row(item) + 1) * sizeof(T)};
  };
  const auto step = [](auto& reads, const Piece& piece) {
    const column_reads::Elements<T> elements(piece);
    for (Range& left = reads.items; left.size() > 0; ++left.begin) {
      const uint64_t row = reads.row(left.begin);
      if (row >= elements.rows.end) break;
      elements.Prefetch(reads.row(std::min(left.begin + column_reads::kItemsAhead, left.end - 1)));
      reads.take(left.begin, *elements.At(row));
    }
  };
  column_reads::Scan(scanner, column, batches, reads_of, bytes_of, step);
}

// As GatherValues, but copies `rows` rows from each item's row on, to the address take(item).
template <typename ReadsOf>
void GatherBytes(Scanner& scanner, const Column& column, uint64_t rows, size_t batches,
                 const ReadsOf& reads_of) {
  const auto bytes_of = [stride = column.row_bytes(), rows](const auto& reads, uint64_t item) {
    return Range{reads.row(item) * stride, (reads.row(item) + rows) * stride};
  };
  const auto step = [bytes_of](auto& reads, const Piece& piece) {
    Range& left = reads.items;
    for (uint64_t item = left.begin; item < left.end; ++item) {
      const Range bytes = bytes_of(reads, item);
      if (bytes.begin >= piece.end()) break;
      const uint64_t ahead = std::min(item + column_reads::kItemsAhead, left.end - 1);
      column_reads::Elements<std::byte>(piece).Prefetch(bytes_of(reads, ahead).begin);
      const Range both{std::max(bytes.begin, piece.offset), std::min(bytes.end, piece.end())};
      std::memcpy(reinterpret_cast<std::byte*>(reads.take(item)) + (both.begin - bytes.begin),
                  &piece.bytes[both.begin - piece.offset], both.size());
      if (bytes.end <= piece.end()) left.begin = item + 1;
    }
  };
  column_reads::Scan(scanner, column, batches, reads_of, bytes_of, step);
}

// Runs the RowSearches that searches_of(batch) returns, in a column of one T in each row. Whatever
// the column holds, the row that is found is within the item's range or at its end.
template <typename T, typename SearchesOf>
void SearchValues(Scanner& scanner, const Column& column, size_t batches,
                  const SearchesOf& searches_of) {
  static_assert(kBlockBytes % sizeof(T) == 0);
  const auto bytes_of = [](const auto& searches, uint64_t item) {
    const Range rows = searches.rows(item);
    return Range{rows.begin * sizeof(T), rows.end * sizeof(T)};
  };
  const auto step = [](auto& searches, const Piece& piece) {
    const column_reads::Elements<T> elements(piece);
    for (Range& left = searches.items; left.size() > 0; ++left.begin) {
      const uint64_t item = left.begin;
      const Range rows = searches.rows(item);
      if (rows.size() == 0) continue;
      if (rows.begin >= elements.rows.end) break;
      const Range here{std::max(rows.begin, elements.rows.begin),
                       std::min(rows.end, elements.rows.end)};
      uint64_t row = rows.end;
      if (here.begin < here.end) {
        const T* first = elements.At(here.begin);
        const auto before = [&](const T& value) { return searches.before(item, value); };
        row = here.begin + (std::partition_point(first, first + here.size(), before) - first);
      }
      if (row == elements.rows.end && row < rows.end) break;  // The next piece has the answer.
      searches.found(item, row, row < rows.end ? elements.At(row) : nullptr);
    }
  };
  column_reads::Scan(scanner, column, batches, searches_of, bytes_of, step);
}

// Calls use(T{}), where T is the unsigned type of the nodes in `column`.
template <typename Use>
void WithNodeType(const Column& column, const Use& use) {
  column.element_bytes() == sizeof(uint32_t) ? use(uint32_t{}) : use(uint64_t{});
}

// The items of `words`, from `first` on, whose rows are below `end`. Those words ascend.
inline Range WordsBelow(IndexedRows packing, std::span<const uint64_t> words, uint64_t first,
                        uint64_t end) {
  const auto row = [packing](uint64_t word) { return packing.Row(word); };
  return {first, first + ItemsWithin(words.subspan(first), {0, end}, row).end};
}

}  // namespace sluice
