// Reads one table of a schema, from any number of files, as one table with named columns.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/input/table.h"
#include "storage/schema/schema_file.h"

namespace sluice {

// The name of the column that holds a table's `vectors`.
inline constexpr std::string_view kVectorsColumn = "vectors";

// Shards may hold the columns in any order: every batch has them in the order of the first shard.
// A table with no header has the columns "1", "2" and so on. A table can be read any number of
// times, each by a reader of its own, so a pipe is refused.
class TableReader {
 public:
  // `what` is for progress: "reading <what>". Ragged rows go to `check`. `resources` and `check`
  // must outlive the reader.
  TableReader(const Resources& resources, const TableFile& file, DataCheck& check,
              std::string_view what);
  ~TableReader();

  // The first shard's name, headers, types and decimal mark. `columns` is 0 if all files are empty.
  const TableInfo& info() const;
  // The position of a column. Throws kInput with the schema's line, and a suggestion.
  size_t Find(const Mention& column) const;
  // The same, or nothing. Letter case counts only if it has to.
  std::optional<size_t> TryFind(std::string_view column) const;
  // Names the columns that are wanted, before the first Next. The others may come back as nulls,
  // and a later shard may lack them.
  void Select(std::span<const size_t> columns);

  // The next rows, which all come from one shard. No rows means the end. It reports progress, and
  // throws if the job is asked to stop.
  CellBatch Next();
  // The shard of the last batch. shard().Where(batch.lines[i]) is the place of row i.
  const TableInfo& shard() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Every file that the table is read from, with its size and time.
std::vector<Source> SourcesOf(FileSystem& fs, const TableFile& file);

}  // namespace sluice
