// A table that is put together from bare arrays, as the layouts of OGB and GraphBolt keep them.
#pragma once

#include <string>
#include <vector>

#include "storage/schema/schema_file.h"

namespace sluice {

// Where one or more of the table's columns come from.
struct ArrayColumns {
  enum class Kind {
    kRowNumber,  // 0, 1, 2 and so on, up to `rows`.
    kEdges,      // The two ends of each edge of paths[0], as two columns.
    kRow,        // Each row of paths[0] as one cell, which is a list unless it has one value.
    kSpread,     // Each row of paths[0] as a column for each value.
    kWord,       // `word`, in every row.
    kSplit,      // The name of the split whose list, among `paths`, has the row's number.
  };

  Kind kind = Kind::kRow;
  std::vector<Path> paths;
  uint64_t rows = 0;  // For kRowNumber and kSplit.
  std::string word;
};

// Columns side by side, which must have the same number of rows.
using ArrayBlock = std::vector<ArrayColumns>;

// Makes `file` read the rows of `blocks`, one block after another, under `headers`.
void ReadFromArrays(std::vector<std::string> headers, std::vector<ArrayBlock> blocks,
                    TableFile& file);

// The values in each row of an array, or of a table with no header.
size_t WidthOfArray(const Resources& resources, const Path& path);

}  // namespace sluice
