// The columns that a Parquet file's writer meant, which are not always the leaves of its schema.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/input/table.h"

namespace parquet {
class FileMetaData;
}

namespace sluice {

struct ParquetField {
  enum class Kind {
    kLeaf,
    kSparkVector,  // Spark ML's struct of type, size, indices and values.
    kRangeIndex,   // pandas' RangeIndex, which is only in the footer: row i holds start + i * step.
  };

  Kind kind = Kind::kLeaf;
  std::string name;
  ColumnType type = ColumnType::kOther;
  std::vector<int> leaves;  // The schema's columns that hold the field.
  int64_t start = 0;
  int64_t step = 1;
};

struct ParquetLayout {
  std::vector<ParquetField> fields;
  std::optional<size_t> index;  // The field that pandas declares as the index, if it is just one.
};

// The file's fields. A RangeIndex comes last, unless it is the default: unnamed, and 0, 1, 2 and so
// on.
ParquetLayout LayoutOf(const parquet::FileMetaData& metadata);

}  // namespace sluice
