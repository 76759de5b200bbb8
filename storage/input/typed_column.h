// A column whose format gives its type, as cells. Parquet and Arrow's tables in memory share this.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "storage/input/cell.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

constexpr int64_t kDayMicroseconds = 86'400'000'000;

// Holds the text and the lists of one batch.
class CellArena {
 public:
  explicit CellArena(BufferManager& memory) : memory_(memory) {}

  Cell Keep(std::string_view text);
  Cell Keep(std::span<const Cell> list);
  std::span<Cell> NewList(size_t size, const Cell& fill);
  void Clear();
  size_t bytes() const { return bytes_; }

 private:
  std::byte* Take(size_t bytes);

  BufferManager& memory_;
  std::vector<Buffer> chunks_;
  size_t used_ = 0;  // The bytes in use in the last buffer.
  size_t bytes_ = 0;
};

class TypedColumn {
 public:
  virtual ~TypedColumn() = default;

  // Puts the next `rows` cells at out[0], out[stride] and so on.
  virtual void Read(size_t rows, Cell* out, size_t stride, CellArena& arena) = 0;
};

// Spark ML's vectors as lists, whether a row is sparse or dense. `members` are the columns type,
// size, indices and values. `name` and `first_row` are for messages.
std::unique_ptr<TypedColumn> JoinSparkVector(std::vector<std::unique_ptr<TypedColumn>> members,
                                             std::string name, uint64_t first_row);

// The integers start + row * step, from `first_row`.
std::unique_ptr<TypedColumn> CountRange(int64_t start, int64_t step, uint64_t first_row);

// A date or a timestamp of `ticks` since 1970. `tick` is in microseconds, or 0 for a nanosecond.
// Nanoseconds round up, so that no row is known early. An overflow gives a time out of range.
Cell InstantCell(int64_t ticks, int64_t tick);
// A time that was not asked for, as text that is no number, so that it is not taken for a feature.
Cell OpaqueTimeCell(int64_t ticks, CellArena& arena);
// `digits` are the decimal's value times 10^scale. A whole one is an integer, as BigQuery means it:
// 7.000000000 is the id 7. Others, and those above 64 bits, are text, so that no digit is lost.
Cell DecimalCell(std::string_view digits, int scale, CellArena& arena);
// The usual text of a UUID's 16 bytes.
Cell UuidCell(std::string_view bytes, CellArena& arena);

// Throws kInput if a list in the column `name` has more items than a node may have features.
void CheckListSize(const std::string& name, uint64_t items);

}  // namespace sluice
