// Tables that say something of each node, as labels and splits do.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/import/id_cells.h"
#include "storage/import/reading.h"
#include "storage/import/shards.h"
#include "storage/input/column_names.h"
#include "storage/open/open_table.h"

namespace sluice {

struct KeyedColumns {
  std::vector<size_t> used() const;
  // The choice for a notice: "ids in column 1, <what> in column 2".
  std::string Describe(const TableInfo& table, std::string_view what) const;

  std::optional<size_t> id;  // The column of ids. With none, row i is node i.
  std::vector<size_t> values;
};

// The user's choices for such a table, and the flags that make them.
struct KeyedChoices {
  Meaning meaning = Meaning::kLabel;
  std::string id;
  std::vector<std::string> values;
  std::string_view id_flag;
  std::string_view value_flag;
};

KeyedChoices LabelChoices(const ColumnChoices& columns);
KeyedChoices SplitChoices(const ColumnChoices& columns);

// Finds the columns of ids and values. `node_id` is the header of the node tables' ids, which
// serves here too if it is one of the headers.
KeyedColumns ChooseKeyedColumns(const TableInfo& table, const KeyedChoices& choices,
                                const std::string& node_id);

// The ids of the rows of the shards of one such table: from a column, from the rows' positions, or
// from a list in another file.
class RowIds {
 public:
  explicit RowIds(Reading& reading) : reading_(reading) {}

  // Begins a shard, whose first batch is `first`.
  void StartShard(const TableInfo& table, const CellBatch& first, std::optional<size_t> column,
                  const std::optional<Source>& list = {});
  // Sets `id` for the next row. Returns false to drop the row.
  bool Next(std::span<const Cell> row, uint64_t line, Cell& id);
  void EndShard(Shards& shards);
  // Throws unless rows that stand for nodes by position are as many as the nodes.
  void Finish();

 private:
  [[noreturn]] void FailUnequal() const;

  Reading& reading_;
  std::string name_;
  std::optional<size_t> column_;
  std::optional<IdCells> cells_;
  uint64_t positions_ = 0;
  std::unique_ptr<ColumnCursor> list_;
};

}  // namespace sluice
