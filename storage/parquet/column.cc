#include "storage/parquet/column.h"

#include <arrow/util/decimal.h>
#include <parquet/column_reader.h>
#include <parquet/schema.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "sluice/runtime.h"
#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/format/float_codec.h"

namespace sluice {
namespace {

constexpr size_t kEntries = 256;  // The entries that are decoded at once.
constexpr int64_t kDayMicroseconds = 86'400'000'000;

// What the bits of a physical value mean.
enum class Sense { kPlain, kUnsigned, kDecimal, kTime, kInstant, kUuid, kHalf };

Sense SenseOf(const parquet::ColumnDescriptor& column, bool time_cells) {
  const parquet::LogicalType& type = *column.logical_type();
  if (time_cells &&
      (type.is_date() || type.is_timestamp() || column.physical_type() == parquet::Type::INT96)) {
    return Sense::kInstant;
  }
  if (type.is_decimal()) return Sense::kDecimal;
  if (type.is_date() || type.is_time() || type.is_timestamp()) return Sense::kTime;
  if (type.is_UUID()) return Sense::kUuid;
  if (type.is_float16()) return Sense::kHalf;
  const bool is_unsigned =
      type.is_int() && !static_cast<const parquet::IntLogicalType&>(type).is_signed();
  return is_unsigned ? Sense::kUnsigned : Sense::kPlain;
}

// The microseconds that a date's or a timestamp's integer counts, or 0 for nanoseconds.
int64_t TickOf(const parquet::LogicalType& type) {
  if (type.is_date()) return kDayMicroseconds;
  if (!type.is_timestamp()) return 0;
  const auto unit = static_cast<const parquet::TimestampLogicalType&>(type).time_unit();
  if (unit == parquet::LogicalType::TimeUnit::NANOS) return 0;
  return unit == parquet::LogicalType::TimeUnit::MILLIS ? 1000 : 1;
}

// Nanoseconds round up, so that no row is known early. An overflow gives a time out of range.
Cell InstantCell(int64_t ticks, int64_t tick) {
  if (tick == 0) return Cell::Instant((ticks / 1000) + (ticks % 1000 > 0 ? 1 : 0));
  int64_t microseconds = 0;
  return Cell::Instant(__builtin_mul_overflow(ticks, tick, &microseconds) ? INT64_MAX
                                                                          : microseconds);
}

// An INT96 is the nanoseconds of a day, and then its Julian number.
Cell InstantCell(const parquet::Int96& value) {
  constexpr int64_t kJulianDayOf1970 = 2'440'588;
  int64_t nanoseconds = 0;
  std::memcpy(&nanoseconds, &value, sizeof nanoseconds);
  Cell day = InstantCell(value.value[2] - kJulianDayOf1970, kDayMicroseconds);
  day.bits += InstantCell(nanoseconds, 0).bits;
  return day;
}

// The definition level from which a list has an item, though perhaps a null one.
int ItemLevel(const parquet::ColumnDescriptor& column) {
  int level = column.max_definition_level();
  for (const parquet::schema::Node* node = column.schema_node().get();
       node != nullptr && !node->is_repeated(); node = node->parent()) {
    level -= node->is_optional() ? 1 : 0;
  }
  return level;
}

std::string WithDecimalPoint(std::string_view digits, size_t scale) {
  const bool negative = digits.starts_with('-');
  std::string text =
      fmt::format("{}{:0>{}}", negative ? "-" : "", digits.substr(negative ? 1 : 0), scale + 1);
  return text.insert(text.size() - scale, ".");
}

// `digits` are the decimal's value times 10^scale. A whole one is an integer, as BigQuery means it:
// 7.000000000 is the id 7. Others, and those above 64 bits, are text, so that no digit is lost.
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

template <typename Type>
class Decoder final : public ParquetColumn {
 public:
  using Value = Type::c_type;

  Decoder(const std::shared_ptr<parquet::ColumnReader>& reader, std::string name, bool time_cells)
      : reader_(std::static_pointer_cast<parquet::TypedColumnReader<Type>>(reader)),
        column_(*reader->descr()),
        name_(std::move(name)),
        sense_(SenseOf(column_, time_cells)),
        tick_(TickOf(*column_.logical_type())),
        value_level_(column_.max_definition_level()),
        item_level_(ItemLevel(column_)) {}

  void Read(size_t rows, Cell* out, size_t stride, CellArena& arena) override {
    const bool lists = column_.max_repetition_level() > 0;
    for (size_t row = 0; row < rows; ++row, out += stride) {
      if (!HasEntry())
        Fail(ErrorKind::kInput, "{}: has fewer rows than the file says; export it again", name_);
      *out = lists ? TakeList(arena) : TakeValue(arena);
    }
  }

 private:
  bool HasEntry() {
    if (next_ < entries_) return true;
    int64_t values = 0;
    entries_ = reader_->HasNext() ? reader_->ReadBatch(kEntries, definitions_.data(),
                                                       repetitions_.data(), values_.data(), &values)
                                  : 0;
    next_ = next_value_ = 0;
    return entries_ > 0;
  }

  Cell TakeValue(CellArena& arena) {
    return definitions_[next_++] == value_level_ ? Convert(values_[next_value_++], arena) : Cell{};
  }

  Cell TakeList(CellArena& arena) {
    items_.clear();
    do {
      if (definitions_[next_] < item_level_) {
        ++next_;
        continue;
      }
      if (items_.size() == kMaxFeatureColumns) {
        Fail(ErrorKind::kInput, "{}: has a list of more values than the limit of {}", name_,
             kMaxFeatureColumns);
      }
      items_.push_back(TakeValue(arena));
    } while (HasEntry() && repetitions_[next_] > 0);
    return items_.empty() ? Cell{} : arena.Keep(items_);
  }

  // Unless they are asked for, times become text that is no number, so that they are not taken for
  // features.
  Cell Convert(const Value& value, CellArena& arena) const {
    if constexpr (std::is_floating_point_v<Value>) {
      return Cell::Real(value, sizeof value);
    } else if constexpr (std::is_same_v<Value, bool>) {
      return Cell::Unsigned(value ? 1 : 0);
    } else if constexpr (std::is_integral_v<Value>) {
      if (sense_ == Sense::kPlain) return Cell::Integer(value);
      if (sense_ == Sense::kUnsigned)
        return Cell::Unsigned(static_cast<std::make_unsigned_t<Value>>(value));
      if (sense_ == Sense::kInstant) return InstantCell(value, tick_);
      if (sense_ == Sense::kTime) return arena.Keep(fmt::format("time {}", value));
      return DecimalCell(fmt::to_string(value), column_.type_scale(), arena);
    } else if constexpr (std::is_same_v<Value, parquet::Int96>) {
      if (sense_ == Sense::kInstant) return InstantCell(value);
      return arena.Keep(fmt::format("time {}", parquet::Int96GetNanoSeconds(value)));
    } else if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
      return ConvertBytes({value.ptr, value.len}, arena);
    } else {
      return ConvertBytes({value.ptr, static_cast<size_t>(column_.type_length())}, arena);
    }
  }

  Cell ConvertBytes(std::span<const uint8_t> bytes, CellArena& arena) const {
    if (sense_ == Sense::kHalf) {
      float value = 0;
      DecodeFloats(reinterpret_cast<const std::byte*>(bytes.data()), FeatureType::kF16,
                   {&value, 1});
      return Cell::Real(value, bytes.size());
    }
    if (sense_ == Sense::kDecimal) {
      PARQUET_ASSIGN_OR_THROW(const arrow::Decimal256 value,
                              arrow::Decimal256::FromBigEndian(bytes.data(), bytes.size()));
      return DecimalCell(value.ToIntegerString(), column_.type_scale(), arena);
    }
    if (sense_ != Sense::kUuid)
      return arena.Keep({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    constexpr std::string_view kHex = "0123456789abcdef";
    std::string text;
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (i >= 4 && i <= 10 && i % 2 == 0) text += '-';
      text += {kHex[bytes[i] >> 4], kHex[bytes[i] % 16]};
    }
    return arena.Keep(text);
  }

  std::shared_ptr<parquet::TypedColumnReader<Type>> reader_;
  const parquet::ColumnDescriptor& column_;
  std::string name_;
  Sense sense_;
  int64_t tick_;
  int value_level_;
  int item_level_;
  std::array<int16_t, kEntries> definitions_{};
  std::array<int16_t, kEntries> repetitions_{};
  std::array<Value, kEntries> values_{};
  size_t entries_ = 0;
  size_t next_ = 0;
  size_t next_value_ = 0;
  std::vector<Cell> items_;
};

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

std::unique_ptr<ParquetColumn> DecodeColumn(const std::shared_ptr<parquet::ColumnReader>& reader,
                                            std::string name, bool time_cells) {
  const auto make = [&]<typename Type>(Type) -> std::unique_ptr<ParquetColumn> {
    return std::make_unique<Decoder<Type>>(reader, std::move(name), time_cells);
  };
  switch (reader->type()) {
    case parquet::Type::BOOLEAN:
      return make(parquet::BooleanType());
    case parquet::Type::INT32:
      return make(parquet::Int32Type());
    case parquet::Type::INT64:
      return make(parquet::Int64Type());
    case parquet::Type::INT96:
      return make(parquet::Int96Type());
    case parquet::Type::FLOAT:
      return make(parquet::FloatType());
    case parquet::Type::DOUBLE:
      return make(parquet::DoubleType());
    case parquet::Type::BYTE_ARRAY:
      return make(parquet::ByteArrayType());
    default:
      return make(parquet::FLBAType());
  }
}

}  // namespace sluice
