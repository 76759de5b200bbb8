#include "storage/parquet/column.h"

#include <arrow/util/decimal.h>
#include <parquet/column_reader.h>
#include <parquet/schema.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "storage/base/fail.h"
#include "storage/format/float_codec.h"

namespace sluice {
namespace {

constexpr size_t kEntries = 256;  // The entries that are decoded at once.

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

// An INT96 is the nanoseconds of a day, and then its Julian number.
Cell Int96Cell(const parquet::Int96& value) {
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

template <typename Type>
class Decoder final : public TypedColumn {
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
      CheckListSize(name_, items_.size() + 1);
      items_.push_back(TakeValue(arena));
    } while (HasEntry() && repetitions_[next_] > 0);
    return items_.empty() ? Cell{} : arena.Keep(items_);
  }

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
      if (sense_ == Sense::kTime) return OpaqueTimeCell(value, arena);
      return DecimalCell(fmt::to_string(value), column_.type_scale(), arena);
    } else if constexpr (std::is_same_v<Value, parquet::Int96>) {
      if (sense_ == Sense::kInstant) return Int96Cell(value);
      return OpaqueTimeCell(parquet::Int96GetNanoSeconds(value), arena);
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
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return sense_ == Sense::kUuid ? UuidCell(text, arena) : arena.Keep(text);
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

std::unique_ptr<TypedColumn> DecodeColumn(const std::shared_ptr<parquet::ColumnReader>& reader,
                                          std::string name, bool time_cells) {
  const auto make = [&]<typename Type>(Type) -> std::unique_ptr<TypedColumn> {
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
