#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/input/table.h"

namespace sluice {

// Walks the files that make up one input, saying what it detects and how far it has come.
class Shards {
 public:
  // `what` is for progress: "reading <what>".
  Shards(const Resources& resources, std::span<const Source> sources, TableRequest request,
         DataCheck& check, std::string_view what);

  // The next file that has columns, or null. No rows have been read from it.
  Table* NextTable();
  CellBatch NextBatch();
  // See Table::NextParsed.
  CellBatch NextParsedBatch() { return table_->NextParsed(); }

  // Gives a notice of the file's format and of `use`, unless the shard before had the same.
  void Announce(const std::string& use);

  // Call it when a table whose rows stand for nodes by position has been read. Throws if a row was
  // dropped, and returns the place of its first blank row, if it has one.
  std::string CheckPositions();

  const Source& source() const { return sources_[next_ - 1]; }

 private:
  void Learn(const TableInfo& table);
  void LearnFromLaterShard();
  void CheckBelongs(const TableInfo& table);
  void AddFolderColumns();

  const Resources& resources_;
  std::span<const Source> sources_;
  TableRequest request_;
  DataCheck& check_;
  std::string stage_;
  uint64_t total_bytes_ = 0;
  uint64_t done_bytes_ = 0;
  size_t next_ = 0;
  std::unique_ptr<Table> table_;
  std::vector<std::string> headers_;  // The headers of the first shard that has any.
  bool looked_ahead_ = false;
  std::optional<Source> first_text_;  // The first text file of the folder under way.
  std::string separator_;
  std::string announced_;
};

// The choices that name columns, for TableRequest::named_columns.
std::vector<std::string> NamedColumns(std::initializer_list<std::vector<std::string>> choices);

}  // namespace sluice
