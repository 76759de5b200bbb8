#include "storage/input/arrow_type.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <utility>

#include "storage/format/float_codec.h"
#include "storage/format/option_value.h"

namespace sluice {
namespace {

template <typename T>
T LoadAt(const void* buffer, int64_t at) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + (at * sizeof(T)), sizeof value);
  return value;
}

bool BitAt(const void* buffer, int64_t at) {
  return ((LoadAt<uint8_t>(buffer, at / 8) >> (at % 8)) & 1) != 0;
}

// The decimal digits of a little-endian integer in two's complement, of up to 32 bytes.
std::string DigitsOfWideInteger(std::string_view bytes) {
  const bool negative = (bytes.back() & 0x80) != 0;
  std::array<uint32_t, 8> limbs{};
  limbs.fill(negative ? UINT32_MAX : 0);
  std::memcpy(limbs.data(), bytes.data(), std::min(bytes.size(), sizeof limbs));
  if (negative) {
    for (uint32_t& limb : limbs) limb = ~limb;
    for (uint32_t& limb : limbs)
      if (++limb != 0) break;
  }
  std::string digits;
  do {
    uint64_t rest = 0;
    for (uint32_t& limb : std::views::reverse(limbs)) {
      rest = (rest << 32) | limb;
      limb = static_cast<uint32_t>(rest / 10);
      rest %= 10;
    }
    digits += static_cast<char>('0' + rest);
  } while (limbs != decltype(limbs){});
  if (negative) digits += '-';
  std::ranges::reverse(digits);
  return digits;
}

}  // namespace

// The metadata is a count of pairs, and then each key and each value after its length.
std::string_view MetadataOf(const ArrowSchema& schema, std::string_view key) {
  const char* next = schema.metadata;
  if (next == nullptr) return {};
  const auto number = [&] { return LoadAt<int32_t>(std::exchange(next, next + 4), 0); };
  const auto text = [&] {
    const int32_t size = number();
    return std::string_view(std::exchange(next, next + size), size);
  };
  for (int32_t pairs = number(); pairs > 0; --pairs) {
    const bool found = text() == key;
    const std::string_view value = text();
    if (found) return value;
  }
  return {};
}

bool IsNullAt(const ArrowArray& array, int64_t at) {
  return array.null_count != 0 && array.n_buffers > 0 && array.buffers[0] != nullptr &&
         !BitAt(array.buffers[0], at);
}

ArrowType::ArrowType(const ArrowSchema& schema, bool time_cells) {
  const std::string_view format = schema.format;
  if (format.starts_with('t')) {
    ParseTime(format, time_cells);
  } else {
    ParseFormat(format);
  }
  if (kind_ == Kind::kFixedBytes && MetadataOf(schema, "ARROW:extension:name") == "arrow.uuid")
    kind_ = Kind::kUuid;
  if (schema.dictionary != nullptr) {
    kind_ = Kind::kDictionary;
    inner_.emplace_back(*schema.dictionary, time_cells);
  }
  if (!is_list() && kind_ != Kind::kRuns) return;
  for (const ArrowSchema* child : std::span(schema.children, schema.n_children))
    inner_.emplace_back(*child, time_cells);
  if (is_list() && inner_.back().is_list()) kind_ = Kind::kNested;
}

void ArrowType::ParseFormat(std::string_view format) {
  struct Plain {
    std::string_view format;
    Kind kind;
    int width;
  };
  using enum Kind;
  constexpr auto kPlain = std::to_array<Plain>(
      {{"n", kNull, 0},     {"b", kBool, 0},        {"c", kSigned, 1},      {"s", kSigned, 2},
       {"i", kSigned, 4},   {"l", kSigned, 8},      {"C", kUnsigned, 1},    {"S", kUnsigned, 2},
       {"I", kUnsigned, 4}, {"L", kUnsigned, 8},    {"e", kReal, 2},        {"f", kReal, 4},
       {"g", kReal, 8},     {"u", kBytes, 4},       {"U", kBytes, 8},       {"z", kBytes, 4},
       {"Z", kBytes, 8},    {"vu", kByteViews, 16}, {"vz", kByteViews, 16}, {"+l", kList, 4},
       {"+L", kList, 8},    {"+vl", kListViews, 4}, {"+vL", kListViews, 8}, {"+r", kRuns, 0}});
  if (const auto* plain = std::ranges::find(kPlain, format, &Plain::format);
      plain != kPlain.end()) {
    kind_ = plain->kind;
    width_ = plain->width;
    signed_ = kind_ != kUnsigned;
    text_ = format == "u" || format == "U" || format == "vu";
    return;
  }
  const size_t colon = format.find(':');
  if (colon == std::string_view::npos) return;
  const auto numbers = FromText<std::vector<int>>(format.substr(colon + 1));
  if (format.starts_with("d:")) {  // The precision, the scale, and the bits unless they are 128.
    kind_ = kDecimal;
    scale_ = numbers.at(1);
    width_ = numbers.size() > 2 ? numbers[2] / 8 : 16;
  } else if (format.starts_with("w:") || format.starts_with("+w:")) {
    kind_ = format[0] == 'w' ? kFixedBytes : kFixedList;
    width_ = numbers.at(0);
  }
}

// The letter after the "t" is d for a date, t for a time of day, s for a timestamp, D for a
// duration and i for an interval. The next one is the unit.
void ArrowType::ParseTime(std::string_view format, bool time_cells) {
  const char sort = format.at(1);
  const char unit = format.at(2);
  if (sort == 'i') return;
  kind_ = sort == 'D' ? Kind::kSigned : Kind::kTime;
  width_ = unit == 'D' || (sort == 't' && (unit == 's' || unit == 'm')) ? 4 : 8;
  instant_ = time_cells && sort != 't';
  constexpr std::array<int64_t, 5> kTicks = {kDayMicroseconds, 1'000'000, 1000, 1, 0};
  tick_ = kTicks.at(std::string_view("Dsmun").find(unit));
}

ColumnType ArrowType::column_type() const {
  if (kind_ == Kind::kNested) return ColumnType::kNested;
  if (kind_ == Kind::kTime) return ColumnType::kTime;
  if (inner_.empty()) return text_ ? ColumnType::kText : ColumnType::kOther;
  const ColumnType inner = inner_.back().column_type();
  return is_list() && inner == ColumnType::kOther ? ColumnType::kList : inner;
}

Cell ArrowType::CellAt(const ArrowArray& array, int64_t row, const std::string& name,
                       CellArena& arena) const {
  const int64_t at = array.offset + row;
  if (kind_ == Kind::kNull || IsNullAt(array, at)) return {};
  const auto integer = [&] { return IntegerAt(array.buffers[1], at); };
  switch (kind_) {
    case Kind::kBool:
      return Cell::Unsigned(BitAt(array.buffers[1], at) ? 1 : 0);
    case Kind::kSigned:
      return Cell::Integer(integer());
    case Kind::kUnsigned:
      return Cell::Unsigned(integer());
    case Kind::kReal: {
      if (width_ == 8) return Cell::Real(LoadAt<double>(array.buffers[1], at), width_);
      if (width_ == 4) return Cell::Real(LoadAt<float>(array.buffers[1], at), width_);
      float value = 0;
      DecodeFloats(static_cast<const std::byte*>(array.buffers[1]) + (2 * at), FeatureType::kF16,
                   {&value, 1});
      return Cell::Real(value, width_);
    }
    case Kind::kDecimal:  // A scale below zero stands for that many zeros.
      return DecimalCell(DigitsOfWideInteger(BytesAt(array, at)).append(std::max(-scale_, 0), '0'),
                         std::max(scale_, 0), arena);
    case Kind::kTime:  // Parquet has no seconds, and holds those as milliseconds.
      return instant_ ? InstantCell(integer(), tick_)
                      : OpaqueTimeCell(static_cast<int64_t>(static_cast<uint64_t>(integer()) *
                                                            (tick_ == 1'000'000 ? 1000 : 1)),
                                       arena);
    case Kind::kUuid:
      return UuidCell(BytesAt(array, at), arena);
    case Kind::kDictionary:
      return inner_.back().CellAt(*array.dictionary, integer(), name, arena);
    case Kind::kRuns:
      return inner_.back().CellAt(*array.children[1], RunAt(array, at), name, arena);
    default:
      return is_list() ? ListAt(array, at, name, arena) : arena.Keep(BytesAt(array, at));
  }
}

int64_t ArrowType::IntegerAt(const void* buffer, int64_t at) const {
  if (width_ == 8) return LoadAt<int64_t>(buffer, at);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(buffer) + (at * width_), width_);
  const int64_t spare = 64 - (8 * width_);
  return signed_ ? static_cast<int64_t>(bits << spare) >> spare : static_cast<int64_t>(bits);
}

std::string_view ArrowType::BytesAt(const ArrowArray& array, int64_t at) const {
  const auto in = [&](int64_t buffer, int64_t first, int64_t size) {
    return std::string_view(static_cast<const char*>(array.buffers[buffer]) + first, size);
  };
  if (kind_ == Kind::kBytes) {
    const int64_t first = IntegerAt(array.buffers[1], at);
    return in(2, first, IntegerAt(array.buffers[1], at + 1) - first);
  }
  if (kind_ != Kind::kByteViews) return in(1, at * width_, width_);
  // A view has the size, and then up to 12 bytes; or four of them, a buffer and an offset.
  const auto [size, prefix, buffer, first] = LoadAt<std::array<int32_t, 4>>(array.buffers[1], at);
  return size <= 12 ? in(1, (at * width_) + 4, size) : in(2 + buffer, first, size);
}

Cell ArrowType::ListAt(const ArrowArray& array, int64_t at, const std::string& name,
                       CellArena& arena) const {
  int64_t first = at * width_;
  int64_t size = width_;
  if (kind_ != Kind::kFixedList) {
    first = IntegerAt(array.buffers[1], at);
    size = kind_ == Kind::kList ? IntegerAt(array.buffers[1], at + 1) - first
                                : IntegerAt(array.buffers[2], at);
  }
  if (size == 0) return {};
  CheckListSize(name, size);
  const std::span<Cell> items = arena.NewList(size, {});
  for (Cell& item : items) item = inner_.back().CellAt(*array.children[0], first++, name, arena);
  return Cell::List(items);
}

// The first run that ends after the slot `at`.
int64_t ArrowType::RunAt(const ArrowArray& array, int64_t at) const {
  const ArrowArray& ends = *array.children[0];
  const auto runs = std::views::iota(int64_t{0}, ends.length);
  return *std::ranges::partition_point(runs, [&](int64_t run) {
    return inner_.front().IntegerAt(ends.buffers[1], ends.offset + run) <= at;
  });
}

}  // namespace sluice
