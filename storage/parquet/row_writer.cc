#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <array>
#include <utility>

#include "storage/parquet/arrow_bridge.h"
#include "storage/parquet/row_writer.h"

namespace sluice {
namespace {

constexpr size_t kWriterGroupRows = size_t{1} << 17;
constexpr size_t kWriterStepRows = 1024;
constexpr uint64_t kWriterPageBytes = KiB(256);
// Arrow's buffers for the one column that is open at a time.
constexpr uint64_t kWriterArrowBytes = MiB(8);

parquet::schema::NodePtr NodeOf(const WrittenColumn& column) {
  using parquet::LogicalType;
  const auto make = [&](const std::shared_ptr<const LogicalType>& logical,
                        parquet::Type::type type) {
    return parquet::schema::PrimitiveNode::Make(column.name, parquet::Repetition::REQUIRED, logical,
                                                type);
  };
  switch (column.type) {
    case WrittenColumn::Type::kHundredths:
      return make(LogicalType::None(), parquet::Type::FLOAT);
    case WrittenColumn::Type::kTime:
      return make(LogicalType::Timestamp(true, LogicalType::TimeUnit::MICROS),
                  parquet::Type::INT64);
    case WrittenColumn::Type::kWord:
      return make(LogicalType::String(), parquet::Type::BYTE_ARRAY);
    case WrittenColumn::Type::kInteger:
      break;
  }
  return make(LogicalType::None(), parquet::Type::INT64);
}

template <typename Writer, typename Convert>
void WriteConverted(parquet::ColumnWriter* writer, std::span<const int64_t> values,
                    const Convert& convert) {
  std::array<typename Writer::T, kWriterStepRows> step;
  while (!values.empty()) {
    const size_t count = std::min(values.size(), step.size());
    std::ranges::transform(values.first(count), step.begin(), convert);
    static_cast<Writer*>(writer)->WriteBatch(count, nullptr, nullptr, step.data());
    values = values.subspan(count);
  }
}

class ParquetRows final : public RowWriter {
 public:
  ParquetRows(const Resources& resources, const Path& path, std::span<const WrittenColumn> columns)
      : columns_(columns.begin(), columns.end()),
        values_(resources.memory.AllocateArray<int64_t>(columns_.size() * kWriterGroupRows,
                                                        "a row group")),
        file_(resources.fs, path),
        bridge_(resources.memory, path) {
    parquet::WriterProperties::Builder properties;
    properties.memory_pool(&bridge_)
        ->compression(parquet::Compression::SNAPPY)
        ->data_pagesize(kWriterPageBytes)
        ->disable_dictionary()
        ->disable_statistics()
        ->disable_write_page_index()
        ->enable_page_checksum();
    parquet::schema::NodeVector fields;
    for (const WrittenColumn& column : columns_) {
      fields.push_back(NodeOf(column));
      if (column.few_values || !column.words.empty()) properties.enable_dictionary(column.name);
    }
    const auto schema = std::static_pointer_cast<parquet::schema::GroupNode>(
        parquet::schema::GroupNode::Make("schema", parquet::Repetition::REQUIRED, fields));
    writer_ = bridge_.Guard([&] {
      return parquet::ParquetFileWriter::Open(bridge_.Writing(file_), schema, properties.build());
    });
  }

  void Write(std::initializer_list<int64_t> row) override {
    size_t at = rows_;
    for (const int64_t value : row) values_[std::exchange(at, at + kWriterGroupRows)] = value;
    if (++rows_ == kWriterGroupRows) bridge_.Guard([&] { WriteGroup(); });
  }

  void Commit() override {
    bridge_.Guard([&] {
      if (rows_ > 0) WriteGroup();
      writer_->Close();
    });
    file_.Commit();
  }

 private:
  void WriteGroup() {
    parquet::RowGroupWriter* const group = writer_->AppendRowGroup();
    for (size_t i = 0; i < columns_.size(); ++i) {
      const WrittenColumn& column = columns_[i];
      const auto values = values_.span().subspan(i * kWriterGroupRows, rows_);
      parquet::ColumnWriter* const writer = group->NextColumn();
      if (column.type == WrittenColumn::Type::kHundredths) {
        WriteConverted<parquet::FloatWriter>(
            writer, values, [](int64_t value) { return static_cast<float>(value) / 100; });
      } else if (column.type == WrittenColumn::Type::kWord) {
        WriteConverted<parquet::ByteArrayWriter>(
            writer, values, [&](int64_t word) { return parquet::ByteArray(column.words[word]); });
      } else {
        WriteConverted<parquet::Int64Writer>(writer, values, std::identity());
      }
    }
    group->Close();
    rows_ = 0;
  }

  std::vector<WrittenColumn> columns_;
  Array<int64_t> values_;  // The row group under way, one column after another.
  size_t rows_ = 0;
  StagedFile file_;
  ArrowBridge bridge_;
  std::unique_ptr<parquet::ParquetFileWriter> writer_;
};

}  // namespace

uint64_t ParquetRowsFootprint(size_t columns) {
  return ChargeFor<int64_t>(columns * kWriterGroupRows) + kWriterArrowBytes;
}

std::unique_ptr<RowWriter> CreateParquetRows(const Resources& resources, const Path& path,
                                             std::span<const WrittenColumn> columns) {
  return std::make_unique<ParquetRows>(resources, path, columns);
}

}  // namespace sluice
