#include "storage/input/typed_column.h"

#include <algorithm>
#include <utility>

#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

std::string WithDecimalPoint(std::string_view digits, size_t scale) {
  const bool negative = digits.starts_with('-');
  std::string text =
      fmt::format("{}{:0>{}}", negative ? "-" : "", digits.substr(negative ? 1 : 0), scale + 1);
  return text.insert(text.size() - scale, ".");
}

}  // namespace

std::byte* CellArena::Take(size_t bytes) {
  bytes = RoundUp(bytes, alignof(Cell));
  if (chunks_.empty() || used_ + bytes > chunks_.back().size()) {
    chunks_.push_back(memory_.Allocate(std::max<size_t>(bytes, KiB(256)), "a batch of rows"));
    used_ = 0;
  }
  bytes_ += bytes;
  return chunks_.back().data() + std::exchange(used_, used_ + bytes);
}

Cell CellArena::Keep(std::string_view text) {
  auto* copy = reinterpret_cast<char*>(Take(text.size()));
  return Cell::Text({copy, std::ranges::copy(text, copy).out});
}

Cell CellArena::Keep(std::span<const Cell> list) {
  auto* copy = reinterpret_cast<Cell*>(Take(list.size_bytes()));
  return Cell::List({copy, std::ranges::copy(list, copy).out});
}

std::span<Cell> CellArena::NewList(size_t size, const Cell& fill) {
  const std::span list(reinterpret_cast<Cell*>(Take(size * sizeof(Cell))), size);
  std::ranges::fill(list, fill);
  return list;
}

void CellArena::Clear() {
  chunks_.clear();
  bytes_ = 0;
}

Cell InstantCell(int64_t ticks, int64_t tick) {
  if (tick == 0) return Cell::Instant((ticks / 1000) + (ticks % 1000 > 0 ? 1 : 0));
  int64_t microseconds = 0;
  return Cell::Instant(__builtin_mul_overflow(ticks, tick, &microseconds) ? INT64_MAX
                                                                          : microseconds);
}

Cell OpaqueTimeCell(int64_t ticks, CellArena& arena) {
  return arena.Keep(fmt::format("time {}", ticks));
}

Cell DecimalCell(std::string_view digits, int scale, CellArena& arena) {
  const size_t last = digits.find_last_not_of('0');
  if (last == std::string_view::npos) return Cell::Unsigned(0);
  if (std::cmp_less(digits.size() - last - 1, scale))
    return arena.Keep(WithDecimalPoint(digits, scale));
  digits.remove_suffix(scale);
  if (const auto natural = ParseCanonical(digits)) return Cell::Unsigned(*natural);
  const auto integer = IntegerOf(digits);
  return integer ? Cell::Integer(*integer) : arena.Keep(digits);
}

Cell UuidCell(std::string_view bytes, CellArena& arena) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i >= 4 && i <= 10 && i % 2 == 0) text += '-';
    const auto byte = static_cast<uint8_t>(bytes[i]);
    text += {kHex[byte >> 4], kHex[byte % 16]};
  }
  return arena.Keep(text);
}

void CheckListSize(const std::string& name, uint64_t items) {
  if (items <= kMaxFeatureColumns) return;
  Fail(ErrorKind::kInput, "{}: has a list of more values than the limit of {}", name,
       kMaxFeatureColumns);
}

}  // namespace sluice
