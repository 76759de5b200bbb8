#include "storage/input/columnar_table.h"

#include <algorithm>

#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr uint64_t kArenaBytesPerBatch = KiB(512);
constexpr size_t kRowsPerStep = 64;

}  // namespace

void ColumnarTable::Describe(const Path& path, std::string_view kind, TableLayout layout,
                             uint64_t rows) {
  layout_ = std::move(layout);
  rows_ = rows;
  TableInfo& table = mutable_info();
  table = {.name = path,
           .format = FileFormat::kParquet,
           .columns = layout_.fields.size(),
           .index_column = layout_.index};
  table.description = fmt::format("{}, {} columns", kind, table.columns);
  for (const TableField& one : layout_.fields) {
    if (one.type != ColumnType::kNested) selected_.push_back(table.headers.size());
    table.headers.push_back(one.name);
    table.types.push_back(one.type);
  }
  batch_ = BatchBuffer(memory_, table.columns);
}

void ColumnarTable::Select(std::span<const size_t> columns) {
  selected_.assign(columns.begin(), columns.end());
  for (const size_t column : selected_) {
    if (info().types[column] == ColumnType::kNested) {
      Fail(ErrorKind::kInput, "{}: {} holds maps or lists of lists or structs; flatten it",
           info().name, info().ColumnName(column));
    }
  }
}

CellBatch ColumnarTable::Next() {
  arena_.Clear();
  size_t rows = 0;
  // A few rows at a time, so that long text and lists end the batch early.
  for (size_t step = 1;
       rows < batch_.capacity() && arena_.bytes() < kArenaBytesPerBatch && HasRow();) {
    const size_t count = std::min<uint64_t>({step, batch_.capacity() - rows, left_in_group_});
    for (size_t i = 0; i < selected_.size(); ++i)
      columns_[i]->Read(count, &batch_.row(rows)[selected_[i]], info().columns, arena_);
    for (size_t i = 0; i < count; ++i) batch_.line(rows++) = next_row_++;
    left_in_group_ -= count;
    step = std::min(2 * step, kRowsPerStep);
  }
  return batch_.First(rows);
}

double ColumnarTable::progress() const {
  return static_cast<double>(next_row_) / static_cast<double>(std::max<uint64_t>(rows_, 1));
}

bool ColumnarTable::HasRow() {
  if (left_in_group_ == 0) OpenNextGroup();
  return left_in_group_ > 0;
}

void ColumnarTable::StartGroup(uint64_t rows, const LeafOpener& open) {
  CloseGroup();
  left_in_group_ = rows;
  for (const size_t column : selected_) {
    const TableField& one = field(column);
    const std::string name = fmt::format("{}: {}", info().name, info().ColumnName(column));
    std::vector<std::unique_ptr<TypedColumn>> leaves;
    leaves.reserve(one.leaves.size());
    for (const int leaf : one.leaves) leaves.push_back(open(leaf, name));
    if (one.kind == TableField::Kind::kRangeIndex) {
      columns_.push_back(CountRange(one.start, one.step, next_row_));
    } else if (one.kind == TableField::Kind::kSparkVector) {
      columns_.push_back(JoinSparkVector(std::move(leaves), name, next_row_));
    } else {
      columns_.push_back(std::move(leaves.front()));
    }
  }
}

}  // namespace sluice
