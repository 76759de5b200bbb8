#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <numeric>

#include "storage/base/fail.h"
#include "storage/parquet/arrow_bridge.h"
#include "storage/parquet/column.h"
#include "storage/parquet/parquet.h"

namespace sluice {
namespace {

constexpr uint64_t kReadBufferBytes = KiB(32);
// A page as stored and unpacked, and a dictionary unpacked and decoded, of the usual 1 MiB each.
constexpr uint64_t kOpenColumnBytes = MiB(5);
// Parsed metadata is about this many times its size in the file.
constexpr uint64_t kFooterExpansion = 12;
constexpr uint64_t kBatchBytes = KiB(512);
constexpr size_t kRowsPerStep = 64;

// Without the levels that only spell "list": "embedding" for "embedding.list.element".
std::string NameOf(const parquet::ColumnDescriptor& column) {
  std::string name = column.path()->ToDotString();
  for (const std::string_view suffix :
       {".list.element", ".list.item", ".bag.array_element", ".bag.array", ".array"}) {
    if (column.max_repetition_level() > 0 && name.ends_with(suffix))
      return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

ColumnType TypeOf(const parquet::ColumnDescriptor& column) {
  if (column.max_repetition_level() == 0) {
    return column.logical_type()->is_string() ? ColumnType::kText : ColumnType::kOther;
  }
  const bool map = column.path()->ToDotString().find(".key_value.") != std::string::npos;
  if (map || column.max_repetition_level() > 1) return ColumnType::kNested;
  return column.logical_type()->is_string() ? ColumnType::kText : ColumnType::kList;
}

class ParquetTable final : public Table {
 public:
  ParquetTable(const Resources& resources, const Path& path)
      : resources_(resources),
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
    TableInfo& table = mutable_info();
    table = {.name = path,
             .format = FileFormat::kParquet,
             .columns = static_cast<size_t>(metadata_->num_columns())};
    CheckColumnCount(table.name, table.columns);
    table.description = fmt::format("parquet, {} columns", table.columns);
    for (int i = 0; i < metadata_->num_columns(); ++i) {
      table.headers.push_back(NameOf(*metadata_->schema()->Column(i)));
      table.types.push_back(TypeOf(*metadata_->schema()->Column(i)));
      if (table.types.back() != ColumnType::kNested) selected_.push_back(i);
    }
    batch_ = BatchBuffer(resources.memory, table.columns);
  }

  void Select(std::span<const size_t> columns) override {
    selected_.assign(columns.begin(), columns.end());
    for (const int column : selected_) {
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
    while (left_in_group_ == 0 && next_group_ < metadata_->num_row_groups())
      OpenGroup(next_group_++);
    return left_in_group_ > 0;
  }

  void OpenGroup(int index) {
    columns_.clear();
    spill_.reset();
    const auto group = reader_->RowGroup(index);
    left_in_group_ = std::max<int64_t>(group->metadata()->num_rows(), 0);
    if (left_in_group_ == 0) return;
    uint64_t open_bytes = 0;
    for (const int column : selected_) {
      const uint64_t bytes = group->metadata()->ColumnChunk(column)->total_uncompressed_size();
      open_bytes += std::min(4 * bytes, kOpenColumnBytes) + (2 * kReadBufferBytes);
    }
    // The ids may yet claim their half of the budget.
    const uint64_t share =
        std::min(resources_.memory.available() / 2, resources_.memory.limit() / 4);
    if (open_bytes > share && selected_.size() > 1)
      spill_ = resources_.scratch.Create(Access::kBuffered);
    for (const int column : selected_) {
      auto decoded = DecodeColumn(group->Column(column),
                                  fmt::format("{}: {}", info().name, info().ColumnName(column)));
      if (spill_) {
        resources_.monitor.CheckStop();
        const size_t buffer_bytes =
            std::clamp<uint64_t>(share / 2 / selected_.size(), 64, KiB(256));
        decoded = SpillColumn(resources_.memory, *decoded, left_in_group_, *spill_, buffer_bytes);
      }
      columns_.push_back(std::move(decoded));
    }
  }

  const Resources& resources_;
  std::unique_ptr<File> file_;
  Reservation footer_memory_;
  ArrowBridge bridge_;
  std::unique_ptr<parquet::ParquetFileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<int> selected_;
  std::unique_ptr<File> spill_;
  std::vector<std::unique_ptr<ParquetColumn>> columns_;  // Those selected, of the current group.
  CellArena arena_;
  BatchBuffer batch_;
  int next_group_ = 0;
  uint64_t left_in_group_ = 0;
  uint64_t next_row_ = 0;
};

}  // namespace

std::unique_ptr<Table> OpenParquetTable(const Resources& resources, const Path& path) {
  return std::make_unique<ParquetTable>(resources, path);
}

}  // namespace sluice
