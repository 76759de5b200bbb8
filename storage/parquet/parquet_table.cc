#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>

#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"
#include "storage/parquet/arrow_bridge.h"
#include "storage/parquet/column.h"
#include "storage/parquet/layout.h"
#include "storage/parquet/page_sizes.h"
#include "storage/parquet/parquet.h"

namespace sluice {
namespace {

constexpr uint64_t kReadBufferBytes = KiB(32);
// Pages up to this size fit beside whatever else a job holds, in all but its very least budget.
constexpr uint64_t kUsualPageBytes = MiB(2);
// Parsed metadata is about this many times its size in the file.
constexpr uint64_t kFooterExpansion = 12;
constexpr uint64_t kBatchBytes = KiB(512);
constexpr size_t kRowsPerStep = 64;

class ParquetTable final : public Table {
 public:
  ParquetTable(const Resources& resources, const Path& path, bool time_cells)
      : resources_(resources),
        time_cells_(time_cells),
        file_(resources.fs.Open(path, Access::kBuffered)),
        footer_memory_(resources.memory.Reserve(kFooterExpansion * FooterBytes(),
                                                "the metadata of " + path.string())),
        bridge_(resources.memory, path),
        arena_(resources.memory) {
    parquet::ReaderProperties properties(&bridge_);
    properties.enable_buffered_stream();
    properties.set_buffer_size(kReadBufferBytes);
    properties.set_page_checksum_verification(true);
    reader_ = bridge_.Guard(
        [&] { return parquet::ParquetFileReader::Open(bridge_.Reading(*file_), properties); });
    metadata_ = reader_->metadata();
    CheckColumnCount(path, metadata_->num_columns());
    layout_ = bridge_.Guard([&] { return LayoutOf(*metadata_); });
    TableInfo& table = mutable_info();
    table = {.name = path,
             .format = FileFormat::kParquet,
             .columns = layout_.fields.size(),
             .index_column = layout_.index};
    table.description = fmt::format("parquet, {} columns", table.columns);
    for (const ParquetField& field : layout_.fields) {
      if (field.type != ColumnType::kNested) selected_.push_back(table.headers.size());
      table.headers.push_back(field.name);
      table.types.push_back(field.type);
    }
    batch_ = BatchBuffer(resources.memory, table.columns);
  }

  void Select(std::span<const size_t> columns) override {
    selected_.assign(columns.begin(), columns.end());
    for (const size_t column : selected_) {
      if (info().types[column] == ColumnType::kNested) {
        Fail(ErrorKind::kInput, "{}: {} holds maps or lists of lists; flatten it", info().name,
             info().ColumnName(column));
      }
    }
  }

  CellBatch Next() override {
    return bridge_.Guard([&] {
      arena_.Clear();
      size_t rows = 0;
      // A few rows at a time, so that long text and lists end the batch early.
      for (size_t step = 1; rows < batch_.capacity() && arena_.bytes() < kBatchBytes && HasRow();) {
        const size_t count = std::min<uint64_t>({step, batch_.capacity() - rows, left_in_group_});
        for (size_t i = 0; i < selected_.size(); ++i) {
          columns_[i]->Read(count, &batch_.row(rows)[selected_[i]], info().columns, arena_);
        }
        for (size_t i = 0; i < count; ++i) batch_.line(rows++) = next_row_++;
        left_in_group_ -= count;
        step = std::min(2 * step, kRowsPerStep);
      }
      return batch_.First(rows);
    });
  }

  double progress() const override {
    return static_cast<double>(next_row_) /
           static_cast<double>(std::max<int64_t>(metadata_->num_rows(), 1));
  }

 private:
  // The file ends with its metadata, that metadata's size, and four magic bytes.
  uint64_t FooterBytes() const {
    const uint64_t size = file_->Size();
    uint32_t bytes = 0;
    if (size >= 8) file_->ReadExactly(size - 8, std::as_writable_bytes(std::span(&bytes, 1)));
    return bytes < size ? bytes : 0;  // Arrow reports the damage.
  }

  bool HasRow() {
    if (group_footprints_.empty()) MeasureGroups();
    while (left_in_group_ == 0 && next_group_ < metadata_->num_row_groups())
      OpenGroup(next_group_++);
    return left_in_group_ > 0;
  }

  void MeasureGroups() {
    PageSizes most;
    size_t its_column = 0;
    for (int index = 0; index < metadata_->num_row_groups(); ++index) {
      resources_.monitor.CheckStop();
      const auto group = metadata_->RowGroup(index);
      uint64_t& footprint = group_footprints_.emplace_back();
      for (const size_t column : selected_) {
        for (const int leaf : layout_.fields[column].leaves) {
          const PageSizes sizes = MeasurePages(*file_, *group->ColumnChunk(leaf));
          footprint += sizes.footprint + (2 * kReadBufferBytes);
          if (sizes.largest_page <= kUsualPageBytes || sizes.footprint <= most.footprint) continue;
          most = sizes;
          its_column = column;
        }
      }
    }
    if (most.footprint > 0) RequireRoomFor(most, its_column);
  }

  // The ids may come to hold half of the budget, and buffers an eighth. Large pages must fit in the
  // rest, and not in whatever is free now, so that a larger budget never fails where this one
  // works.
  void RequireRoomFor(const PageSizes& pages, size_t column) const {
    const BufferManager& memory = resources_.memory;
    const uint64_t least_limit = CeilDiv(8 * (pages.footprint + (2 * kReadBufferBytes)), 3);
    if (least_limit <= memory.limit()) return;
    memory.Require(least_limit - (memory.limit() - memory.available()),
                   fmt::format("{}: {}, with a page of {},", info().name, info().ColumnName(column),
                               FormatBytes(pages.largest_page)));
  }

  void OpenGroup(int index) {
    columns_.clear();
    spill_.reset();
    const auto group = reader_->RowGroup(index);
    left_in_group_ = std::max<int64_t>(group->metadata()->num_rows(), 0);
    if (left_in_group_ == 0) return;
    size_t leaves = 0;
    for (const size_t column : selected_) leaves += layout_.fields[column].leaves.size();
    // The ids may yet claim their half of the budget.
    const uint64_t share =
        std::min(resources_.memory.available() / 2, resources_.memory.limit() / 4);
    if (group_footprints_[index] > share && leaves > 1) {
      spill_ = resources_.scratch.Create(Access::kBuffered);
      spill_buffer_bytes_ = std::clamp<uint64_t>(share / 4 / leaves, 64, KiB(256));
    }
    for (const size_t column : selected_) columns_.push_back(OpenColumn(*group, column));
  }

  std::unique_ptr<ParquetColumn> OpenColumn(parquet::RowGroupReader& group, size_t column) {
    const ParquetField& field = layout_.fields[column];
    if (field.kind == ParquetField::Kind::kRangeIndex)
      return CountRange(field.start, field.step, next_row_);
    const std::string name = fmt::format("{}: {}", info().name, info().ColumnName(column));
    std::vector<std::unique_ptr<ParquetColumn>> leaves;
    for (const int leaf : field.leaves) {
      auto& decoded = leaves.emplace_back(DecodeColumn(group.Column(leaf), name, time_cells_));
      if (!spill_) continue;
      resources_.monitor.CheckStop();
      decoded =
          SpillColumn(resources_.memory, *decoded, left_in_group_, *spill_, spill_buffer_bytes_);
    }
    return field.kind == ParquetField::Kind::kLeaf
               ? std::move(leaves.front())
               : JoinSparkVector(std::move(leaves), name, next_row_);
  }

  const Resources& resources_;
  bool time_cells_;
  std::unique_ptr<File> file_;
  Reservation footer_memory_;
  ArrowBridge bridge_;
  std::unique_ptr<parquet::ParquetFileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  ParquetLayout layout_;
  std::vector<size_t> selected_;
  // The memory for the selected columns of each row group, all open.
  std::vector<uint64_t> group_footprints_;
  std::unique_ptr<File> spill_;
  size_t spill_buffer_bytes_ = 0;
  // The selected columns of the current group.
  std::vector<std::unique_ptr<ParquetColumn>> columns_;
  CellArena arena_;
  BatchBuffer batch_;
  int next_group_ = 0;
  uint64_t left_in_group_ = 0;
  uint64_t next_row_ = 0;
};

}  // namespace

std::unique_ptr<Table> OpenParquetTable(const Resources& resources, const Path& path,
                                        bool time_cells) {
  return std::make_unique<ParquetTable>(resources, path, time_cells);
}

}  // namespace sluice
