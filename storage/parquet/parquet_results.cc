#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <cmath>

#include "storage/base/arithmetic.h"
#include "storage/io/paths.h"
#include "storage/parquet/arrow_bridge.h"
#include "storage/parquet/parquet.h"

namespace sluice {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::PrimitiveNode;

// A row group waits in memory, in a buffer that grows by doubling, until it is this large.
constexpr uint64_t kGroupBytes = MiB(8);
constexpr uint64_t kPageBytes = KiB(256);
constexpr uint64_t kArrowBytes = MiB(8);
// Every group's metadata stays until the footer is written.
constexpr uint64_t kMetadataBytesPerGroup = KiB(8);
// A named column adds this much to a group's metadata, and has buffers of its own.
constexpr uint64_t kMetadataBytesPerColumn = KiB(2);
constexpr uint64_t kArrowBytesPerColumn = KiB(16);
constexpr size_t kRowsPerWrite = 256;
// Buffers hold about this many times the bytes of the row group.
constexpr uint64_t kGroupCopies = 4;

uint64_t RowBytes(const ResultSpec& spec) {
  return ((spec.two_ids() ? 2 : 1) * std::max<uint64_t>(spec.longest_id, 8)) + 8 +
         (spec.times ? sizeof(Time) : 0) + (spec.values_per_row() * sizeof(float));
}

// Each group costs time and metadata for every column. So with thousands of them, the rows of a
// group must not fall as the columns grow. They are then as many as make a column's buffers as
// large as its metadata, which is the least that the two can take together.
uint64_t RowsPerGroup(const ResultSpec& spec) {
  const uint64_t usual = CeilDiv(kGroupBytes, RowBytes(spec));
  if (spec.column_names.empty()) return usual;
  const auto balanced = static_cast<uint64_t>(std::sqrt(
      static_cast<double>(spec.rows) * kMetadataBytesPerColumn / (kGroupCopies * sizeof(float))));
  return std::max(usual, std::min(balanced, spec.rows));
}

uint64_t MetadataBytes(const ResultSpec& spec) {
  return CeilDiv(spec.rows, RowsPerGroup(spec)) *
         (kMetadataBytesPerGroup + (spec.column_names.size() * kMetadataBytesPerColumn));
}

// A batch has the fewer rows the more columns there are, so named columns gather several batches
// for each call of Arrow's.
size_t WaitingValues(const ResultSpec& spec) { return spec.column_names.size() * kRowsPerWrite; }

NodePtr Floats(const std::string& name) {
  return PrimitiveNode::Make(name, Repetition::REQUIRED, parquet::Type::FLOAT);
}

NodePtr Words(const std::string& name, bool integers) {
  if (integers) return PrimitiveNode::Make(name, Repetition::REQUIRED, parquet::Type::INT64);
  return PrimitiveNode::Make(name, Repetition::REQUIRED, LogicalType::String(),
                             parquet::Type::BYTE_ARRAY);
}

NodePtr TimesNode(const ResultTimes& times) {
  if (times.unit != 0) {
    return PrimitiveNode::Make("time", Repetition::REQUIRED,
                               times.whole ? parquet::Type::INT64 : parquet::Type::DOUBLE);
  }
  return PrimitiveNode::Make(
      "time", Repetition::REQUIRED,
      LogicalType::Timestamp(/*is_adjusted_to_utc=*/true, LogicalType::TimeUnit::MICROS),
      parquet::Type::INT64);
}

NodePtr NodeOf(const TypedResultColumn& column, const ResultSpec& spec) {
  using Role = TypedResultColumn::Role;
  if (column.has_words()) return Words(column.name, column.integers);
  if (column.role == Role::kTime && spec.times) return TimesNode(*spec.times);
  if (column.role == Role::kValue) return Floats(column.name);
  const NodePtr list = GroupNode::Make("list", Repetition::REPEATED, {Floats("element")});
  return GroupNode::Make(column.name, Repetition::REQUIRED, {list}, LogicalType::List());
}

class ParquetResults final : public ResultFile {
 public:
  ParquetResults(const Resources& resources, const ResultSpec& spec)
      : spec_(spec),
        columns_(TypedColumnsOf(spec)),
        metadata_memory_(resources.memory.Reserve(MetadataBytes(spec), "Parquet metadata")),
        file_(resources.fs, FollowLinks(spec.path)),
        bridge_(resources.memory, spec.path),
        waiting_(resources.memory.AllocateArray<float>(WaitingValues(spec), "the output")),
        definitions_(spec.dim, 1),
        repetitions_(spec.dim, 1) {
    if (spec.vectors()) repetitions_[0] = 0;
    parquet::schema::NodeVector fields;
    for (const TypedResultColumn& column : columns_) fields.push_back(NodeOf(column, spec));
    parquet::WriterProperties::Builder properties;
    properties.memory_pool(&bridge_)
        ->compression(parquet::Compression::SNAPPY)
        ->data_pagesize(kPageBytes);
    properties.disable_dictionary()
        ->enable_dictionary(spec.class_column())
        ->disable_write_page_index()
        ->enable_page_checksum();
    const auto schema = std::static_pointer_cast<GroupNode>(
        GroupNode::Make("schema", Repetition::REQUIRED, fields));
    writer_ = bridge_.Guard([&] {
      return parquet::ParquetFileWriter::Open(bridge_.Writing(file_), schema, properties.build());
    });
  }

  void Write(const ResultRows& rows) override {
    bridge_.Guard([&] {
      for (size_t first = 0; first < rows.ids.size();) {
        if (left_in_group_ == 0) {
          group_ = writer_->AppendBufferedRowGroup();
          left_in_group_ = RowsPerGroup(spec_);
        }
        const size_t count = std::min<uint64_t>(
            {kRowsPerWrite - waiting_rows_, left_in_group_, rows.ids.size() - first});
        WriteStep(rows, first, count);
        first += count;
        left_in_group_ -= count;
        if (waiting_rows_ == kRowsPerWrite || left_in_group_ == 0) WriteWaitingRows();
      }
    });
  }

  void Commit() override {
    bridge_.Guard([&] {
      WriteWaitingRows();
      writer_->Close();
    });
    file_.Commit();
  }

 private:
  void WriteStep(const ResultRows& rows, size_t first, size_t count) {
    for (size_t index = 0; index < columns_.size() - spec_.column_names.size(); ++index)
      WriteColumn(index, rows, first, count);
    if (spec_.column_names.empty()) return;
    for (size_t column = 0; column < spec_.dim; ++column) {
      float* const to = &waiting_[(column * kRowsPerWrite) + waiting_rows_];
      for (size_t i = 0; i < count; ++i) to[i] = rows.values[((first + i) * spec_.dim) + column];
    }
    waiting_rows_ += count;
  }

  void WriteColumn(int index, const ResultRows& rows, size_t first, size_t count) {
    using Role = TypedResultColumn::Role;
    const TypedResultColumn& column = columns_[index];
    const size_t stride = spec_.values_per_row();
    if (column.has_words()) {
      WriteWords(index, column.integers, count,
                 [&](size_t i) { return column.WordAt(spec_, rows, first + i); });
    } else if (column.role == Role::kTime && spec_.times) {
      WriteTimes(index, *spec_.times, {rows.times + first, count});
    } else if (column.role == Role::kValue) {
      std::array<float, kRowsPerWrite> values;
      for (size_t i = 0; i < count; ++i)
        values[i] = rows.values[((first + i) * stride) + column.value];
      FloatsAt(index)->WriteBatch(count, nullptr, nullptr, values.data());
    } else {
      for (size_t row = first; row < first + count; ++row) {
        FloatsAt(index)->WriteBatch(stride, definitions_.data(), repetitions_.data(),
                                    rows.values + (row * stride));
      }
    }
  }

  void WriteWaitingRows() {
    for (size_t column = 0; waiting_rows_ > 0 && column < spec_.dim; ++column) {
      FloatsAt(columns_.size() - spec_.dim + column)
          ->WriteBatch(waiting_rows_, nullptr, nullptr, &waiting_[column * kRowsPerWrite]);
    }
    waiting_rows_ = 0;
  }

  void WriteTimes(int column, const ResultTimes& style, std::span<const Time> times) {
    if (style.unit == 0 || style.whole) {
      std::array<int64_t, kRowsPerWrite> values;
      std::ranges::transform(times, values.begin(),
                             [&](Time time) { return time / std::max<Time>(style.unit, 1); });
      static_cast<parquet::Int64Writer*>(group_->column(column))
          ->WriteBatch(times.size(), nullptr, nullptr, values.data());
    } else {
      std::array<double, kRowsPerWrite> values;
      std::ranges::transform(times, values.begin(),
                             [&](Time time) { return style.NumberOf(time); });
      static_cast<parquet::DoubleWriter*>(group_->column(column))
          ->WriteBatch(times.size(), nullptr, nullptr, values.data());
    }
  }

  parquet::FloatWriter* FloatsAt(int column) const {
    return static_cast<parquet::FloatWriter*>(group_->column(column));
  }

  template <typename Word>
  void WriteWords(int column, bool integers, size_t count, const Word& word) {
    if (integers) {
      std::array<int64_t, kRowsPerWrite> values;
      for (size_t i = 0; i < count; ++i) values[i] = IntegerOf(word(i)).value_or(0);
      static_cast<parquet::Int64Writer*>(group_->column(column))
          ->WriteBatch(count, nullptr, nullptr, values.data());
    } else {
      std::array<parquet::ByteArray, kRowsPerWrite> values;
      for (size_t i = 0; i < count; ++i) values[i] = parquet::ByteArray(word(i));
      static_cast<parquet::ByteArrayWriter*>(group_->column(column))
          ->WriteBatch(count, nullptr, nullptr, values.data());
    }
  }

  const ResultSpec& spec_;
  std::vector<TypedResultColumn> columns_;
  Reservation metadata_memory_;
  StagedFile file_;
  ArrowBridge bridge_;
  Array<float> waiting_;  // kRowsPerWrite values for each named column.
  size_t waiting_rows_ = 0;
  std::vector<int16_t> definitions_;  // The levels of one embedding.
  std::vector<int16_t> repetitions_;
  std::unique_ptr<parquet::ParquetFileWriter> writer_;
  parquet::RowGroupWriter* group_ = nullptr;
  uint64_t left_in_group_ = 0;
};

}  // namespace

uint64_t ParquetResultsFootprint(const ResultSpec& spec) {
  return kArrowBytes + (kGroupCopies * RowsPerGroup(spec) * RowBytes(spec)) +
         (spec.column_names.size() * kArrowBytesPerColumn) + ChargeFor<float>(WaitingValues(spec)) +
         MetadataBytes(spec);
}

std::unique_ptr<ResultFile> CreateParquetResults(const Resources& resources,
                                                 const ResultSpec& spec) {
  return std::make_unique<ParquetResults>(resources, spec);
}

}  // namespace sluice
