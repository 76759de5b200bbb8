#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>

#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"
#include "storage/input/columnar_table.h"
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

class ParquetTable final : public ColumnarTable {
 public:
  ParquetTable(const Resources& resources, const Path& path, bool time_cells)
      : ColumnarTable(resources.memory),
        resources_(resources),
        time_cells_(time_cells),
        file_(resources.fs.Open(path, Access::kBuffered)),
        footer_memory_(resources.memory.Reserve(kFooterExpansion * FooterBytes(),
                                                "the metadata of " + path.string())),
        bridge_(resources.memory, path) {
    parquet::ReaderProperties properties(&bridge_);
    properties.enable_buffered_stream();
    properties.set_buffer_size(kReadBufferBytes);
    properties.set_page_checksum_verification(true);
    reader_ = bridge_.Guard(
        [&] { return parquet::ParquetFileReader::Open(bridge_.Reading(*file_), properties); });
    metadata_ = reader_->metadata();
    CheckColumnCount(path, metadata_->num_columns());
    Describe(path, "parquet", bridge_.Guard([&] { return LayoutOfParquet(*metadata_); }),
             std::max<int64_t>(metadata_->num_rows(), 0));
  }
  ParquetTable(const ParquetTable&) = delete;
  ParquetTable& operator=(const ParquetTable&) = delete;
  ~ParquetTable() override { CloseGroup(); }

  CellBatch Next() override {
    return bridge_.Guard([&] { return ColumnarTable::Next(); });
  }

 private:
  // The file ends with its metadata, that metadata's size, and four magic bytes.
  uint64_t FooterBytes() const {
    const uint64_t size = file_->Size();
    uint32_t bytes = 0;
    if (size >= 8) file_->ReadExactly(size - 8, std::as_writable_bytes(std::span(&bytes, 1)));
    return bytes < size ? bytes : 0;  // Arrow reports the damage.
  }

  void OpenNextGroup() override {
    if (group_footprints_.empty()) MeasureGroups();
    for (bool opened = false; !opened && next_group_ < metadata_->num_row_groups();)
      opened = OpenGroup(next_group_++);
  }

  void MeasureGroups() {
    PageSizes most;
    size_t its_column = 0;
    for (int index = 0; index < metadata_->num_row_groups(); ++index) {
      resources_.monitor.CheckStop();
      const auto group = metadata_->RowGroup(index);
      uint64_t& footprint = group_footprints_.emplace_back();
      for (const size_t column : selected()) {
        for (const int leaf : field(column).leaves) {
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

  // Returns false if the group has no rows.
  bool OpenGroup(int index) {
    CloseGroup();
    spill_.reset();
    const auto group = reader_->RowGroup(index);
    const int64_t rows = group->metadata()->num_rows();
    if (rows <= 0) return false;
    size_t leaves = 0;
    for (const size_t column : selected()) leaves += field(column).leaves.size();
    // The ids may yet claim their half of the budget.
    const uint64_t share =
        std::min(resources_.memory.available() / 2, resources_.memory.limit() / 4);
    if (group_footprints_[index] > share && leaves > 1)
      spill_ = resources_.scratch.Create(Access::kBuffered);
    StartGroup(rows, [&](int leaf, const std::string& name) {
      auto decoded = DecodeColumn(group->Column(leaf), name, time_cells_);
      if (!spill_) return decoded;
      resources_.monitor.CheckStop();
      return SpillColumn(resources_.memory, *decoded, rows, *spill_,
                         std::clamp<uint64_t>(share / 4 / leaves, 64, KiB(256)));
    });
    return true;
  }

  const Resources& resources_;
  bool time_cells_;
  std::unique_ptr<File> file_;
  Reservation footer_memory_;
  ArrowBridge bridge_;
  std::unique_ptr<parquet::ParquetFileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  // The memory for the selected columns of each row group, all open.
  std::vector<uint64_t> group_footprints_;
  std::unique_ptr<File> spill_;
  int next_group_ = 0;
};

}  // namespace

std::unique_ptr<Table> OpenParquetTable(const Resources& resources, const Path& path,
                                        bool time_cells) {
  return std::make_unique<ParquetTable>(resources, path, time_cells);
}

}  // namespace sluice
