// A table that keeps its values by column, in groups of rows: Parquet, or Arrow in memory.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "storage/input/table_layout.h"
#include "storage/input/typed_column.h"

namespace sluice {

class ColumnarTable : public Table {
 public:
  void Select(std::span<const size_t> columns) final;
  CellBatch Next() override;
  double progress() const final;

 protected:
  // Opens a leaf in the next group. `name` is its column's, for messages.
  using LeafOpener = std::function<std::unique_ptr<TypedColumn>(int leaf, const std::string& name)>;

  explicit ColumnarTable(BufferManager& memory) : memory_(memory), arena_(memory) {}

  // Fills info(). `kind` names the format for a person.
  void Describe(const Path& path, std::string_view kind, TableLayout layout, uint64_t rows);
  // Calls StartGroup for the next group that has rows, if there is one.
  virtual void OpenNextGroup() = 0;
  void StartGroup(uint64_t rows, const LeafOpener& open);
  // Closes the leaves, which may refer to members of the derived class.
  void CloseGroup() { columns_.clear(); }

  const std::vector<size_t>& selected() const { return selected_; }
  const TableField& field(size_t column) const { return layout_.fields[column]; }

 private:
  bool HasRow();

  BufferManager& memory_;
  TableLayout layout_;
  uint64_t rows_ = 0;
  std::vector<size_t> selected_;
  std::vector<std::unique_ptr<TypedColumn>> columns_;  // The selected ones, in the current group.
  CellArena arena_;
  BatchBuffer batch_;
  uint64_t left_in_group_ = 0;
  uint64_t next_row_ = 0;
};

}  // namespace sluice
