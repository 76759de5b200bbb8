// The columns that the writer of a Parquet file or an Arrow table meant, which are not always the
// leaves of its schema.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/input/table.h"

namespace sluice {

// A column of a schema, with its structs flattened.
struct LeafColumn {
  std::string name;  // The names of its structs and its own, joined by dots.
  ColumnType type = ColumnType::kOther;
  size_t struct_members = 0;  // The members of the struct that holds it, or 0 if none does.
};

struct TableField {
  enum class Kind {
    kLeaf,
    kSparkVector,  // Spark ML's struct of type, size, indices and values.
    kRangeIndex,   // pandas' RangeIndex, which is only in the metadata: row i holds start + i *
                   // step.
  };

  Kind kind = Kind::kLeaf;
  std::string name;
  ColumnType type = ColumnType::kOther;
  std::vector<int> leaves;  // The schema's columns that hold the field.
  int64_t start = 0;
  int64_t step = 1;
};

struct TableLayout {
  std::vector<TableField> fields;
  std::optional<size_t> index;  // The field that pandas declares as the index, if it is just one.
};

// The table's fields. `pandas` is the metadata that pandas leaves, or is empty. A RangeIndex comes
// last, unless it is the default: unnamed, and 0, 1, 2 and so on.
TableLayout LayoutOf(std::span<const LeafColumn> leaves, const std::string& pandas, int64_t rows);

}  // namespace sluice
