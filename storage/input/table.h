// Every format is read as a table, so that what uses the rows is written once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/formats.h"
#include "storage/input/cell.h"
#include "storage/input/data_check.h"
#include "storage/input/input.h"

namespace sluice {

// What a table is read for. It decides what the file alone leaves open.
enum class InputRole { kEdges, kTriples, kFeatures, kLabels, kSplit, kNodeList };

struct TableRequest {
  InputRole role = InputRole::kEdges;
  ReadOptions options;
  std::vector<std::string> named_columns;  // A row that holds one of these is the header.
  bool doubt_is_row = false;               // A first row that may be a header is a row.
  std::string scope;  // For advice: what limits a flag to this input, such as "labels=".
  // Whether Parquet's dates and timestamps are given as times, rather than as opaque text.
  bool time_cells = false;
  bool records = false;  // Whether an .npy may hold records, whose fields are then found by name.
};

// What a graph format says beyond its rows.
struct GraphFacts {
  bool symmetric = false;  // A row stands for both directions.
  bool mirrored = false;   // The file lists both directions itself.
  bool reversed = false;   // The first column is the destination.
  bool bipartite = false;  // The two columns number different things.
  bool weighted = false;   // The third column is a weight.
  uint64_t first_id = 0;
  uint64_t sources = 0;  // How many ids each column may use, if the file says.
  uint64_t destinations = 0;
  uint64_t stated_rows = 0;  // The count of rows that a comment gives, or 0.
};

// What a format that has types says of a column.
enum class ColumnType { kOther, kText, kList, kNested, kTime };

struct TableInfo {
  std::string name;
  FileFormat format = FileFormat::kText;
  std::string description;           // What was detected, for a person.
  size_t columns = 0;                // The number of columns. 0 for an empty file.
  std::vector<std::string> headers;  // The columns' names. Empty if they have none.
  char decimal = '.';
  GraphFacts graph;
  std::vector<ColumnType> types;       // The columns' types. Empty unless the format has them.
  std::optional<size_t> index_column;  // The column that the file declares to be its index.
  size_t folder_columns = 0;           // How many of the last columns come from folders' names.
  // The next members are for text formats.
  std::string separator;
  bool lone_row = false;     // The table has one row, which nothing shows to be a header.
  uint64_t blank_line = 0;   // The first blank line so far that has a row below it.
  uint64_t ragged_line = 0;  // The first line so far that was dropped for its number of cells.

  // Text is counted in lines from 1. Arrays and Parquet are counted in rows from 0.
  bool has_lines() const { return format != FileFormat::kNpy && format != FileFormat::kParquet; }
  bool Is(ColumnType type, size_t column) const {
    return column < types.size() && types[column] == type;
  }
  // Whether the column is a data frame's index, by the file's word or by its header.
  bool IsIndex(size_t column) const;
  // A row for a message: "edges.csv:12" or "edges.npy: row 11".
  std::string Where(uint64_t line) const;
  // A column for a message: "column 3" or "column \"age\"".
  std::string ColumnName(size_t column) const;
};

// Some rows, valid until the next call of Table::Next.
struct CellBatch {
  size_t rows() const { return lines.size(); }
  std::span<const Cell> row(size_t index) const { return {cells + (index * columns), columns}; }

  const Cell* cells = nullptr;
  size_t columns = 0;
  std::span<const uint64_t> lines;
};

// How a column's cells are going to be read.
enum class CellUse : uint8_t {
  kOther,
  kId,      // Text that ParseCanonical takes may come as that integer.
  kNumber,  // Text that ParseNumber takes may come as that real.
};

class NpyArray;

class Table {
 public:
  virtual ~Table() = default;

  // The next rows. No rows means the end.
  virtual CellBatch Next() = 0;
  // The next rows if ParseAhead has them ready, and otherwise none. Earlier batches stay valid, and
  // the table reports nothing, so the caller may collect batches and work on them all at once.
  virtual CellBatch NextParsed() { return {}; }
  // Names the columns that are wanted, before the first Next. The others may come back as nulls.
  virtual void Select(std::span<const size_t> /*columns*/) {}
  // Lets a long table of text parse later batches on every thread, in a small share of the memory
  // that is free. `uses` has an entry for each column.
  virtual void ParseAhead(const Resources& /*resources*/, std::span<const CellUse> /*uses*/) {}
  // The share of the table that has been read, roughly. 0 if there is no telling.
  virtual double progress() const = 0;
  // The array under the table, if there is one. Its rows can be read instead, and much faster.
  virtual NpyArray* array() { return nullptr; }

  const TableInfo& info() const { return info_; }
  // Gives headers to a shard that leaves them to the first shard.
  void AdoptHeaders(const std::vector<std::string>& headers) { info_.headers = headers; }

 protected:
  TableInfo& mutable_info() { return info_; }

 private:
  TableInfo info_;
};

// The rows and cells of a batch, charged to the budget.
class BatchBuffer {
 public:
  static uint64_t Footprint(size_t columns);

  BatchBuffer() = default;
  BatchBuffer(BufferManager& memory, size_t columns);

  size_t capacity() const { return lines_.size(); }
  std::span<Cell> row(size_t index) const { return {&cells_[index * columns_], columns_}; }
  uint64_t& line(size_t index) const { return lines_[index]; }
  CellBatch First(size_t rows) const {
    return {cells_.data(), columns_, lines_.span().first(rows)};
  }

 private:
  size_t columns_ = 0;
  Array<uint64_t> lines_;
  Array<Cell> cells_;
};

// Throws if a table of `columns` is wider than features, an id, a label and a split can make it.
void CheckColumnCount(const std::string& name, uint64_t columns);

// Throws if a header claims more nodes or edges than the limits.
void CheckGraphSize(const std::string& where, uint64_t nodes, uint64_t edges);

}  // namespace sluice
