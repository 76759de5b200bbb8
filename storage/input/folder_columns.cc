#include "storage/input/folder_columns.h"

#include <algorithm>
#include <utility>

namespace sluice {
namespace {

class FolderColumnTable final : public Table {
 public:
  FolderColumnTable(BufferManager& memory, std::unique_ptr<Table> file,
                    std::vector<FolderValue> values)
      : file_(std::move(file)),
        values_(std::move(values)),
        batch_(memory, file_->info().columns + values_.size()) {
    TableInfo& table = mutable_info() = file_->info();
    table.columns += values_.size();
    table.folder_columns = values_.size();
    for (const FolderValue& value : values_) table.headers.push_back(value.column);
  }

  void Select(std::span<const size_t> columns) override {
    std::vector<size_t> stored(columns.begin(), columns.end());
    std::erase_if(stored, [&](size_t column) { return column >= file_->info().columns; });
    file_->Select(stored);
  }

  void ParseAhead(const Resources& resources, std::span<const CellUse> uses) override {
    file_->ParseAhead(resources, uses.first(file_->info().columns));
  }

  CellBatch Next() override {
    if (next_ == stored_.rows()) {
      stored_ = file_->Next();
      next_ = 0;
      mutable_info().blank_line = file_->info().blank_line;
      mutable_info().ragged_line = file_->info().ragged_line;
    }
    size_t rows = 0;
    for (; rows < batch_.capacity() && next_ < stored_.rows(); ++rows, ++next_) {
      const auto rest = std::ranges::copy(stored_.row(next_), batch_.row(rows).begin()).out;
      std::ranges::transform(values_, rest, Cell::Text, &FolderValue::value);
      batch_.line(rows) = stored_.lines[next_];
    }
    return batch_.First(rows);
  }

  double progress() const override { return file_->progress(); }

 private:
  std::unique_ptr<Table> file_;
  std::vector<FolderValue> values_;
  BatchBuffer batch_;
  CellBatch stored_;  // The file's own batch.
  size_t next_ = 0;   // The first row of `stored_` that has not been given out.
};

}  // namespace

std::unique_ptr<Table> WithFolderColumns(BufferManager& memory, std::unique_ptr<Table> table,
                                         std::vector<FolderValue> values) {
  std::erase_if(values, [&](const FolderValue& value) {
    return std::ranges::count(table->info().headers, value.column) > 0;
  });
  if (values.empty()) return table;
  return std::make_unique<FolderColumnTable>(memory, std::move(table), std::move(values));
}

}  // namespace sluice
