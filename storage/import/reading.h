// The first stage: every file is parsed once, into the spool, and ids become nodes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/import/id_cells.h"
#include "storage/import/shards.h"
#include "storage/import/spool.h"

namespace sluice {

// What the readers of edges, features, labels and splits share, and what they learn of the nodes.
struct Reading {
  // Notes the node count that `source` gives, by its rows or outright. All counts must agree.
  void CountNodes(uint64_t count, const std::string& source);
  // Throws if the graph is bipartite, and the `first` row of a table of nodes names no side.
  void CheckSided(const TableInfo& table, const CellBatch& first, size_t column) const;
  // Call these when a file has been read: one that has ids, and one whose row i is node i.
  void EndIds(const IdCells& ids);
  void EndPositions(Shards& shards);

  const ImportJob& job;
  SpoolWriter spool;

  std::optional<uint64_t> node_count;
  std::string counted_by;
  bool count_is_sure = false;  // Whether a source with no blank row gave the count.
  std::string blank_row;       // The file and line of the first blank row where row i is node i.
  bool has_blank_row = false;  // Whether the input under way has a blank row.
  bool by_position = false;    // Whether any table's row i is node i.
  uint64_t first_id = 0;
  bool first_id_is_known = false;
  uint64_t smallest_id = UINT64_MAX;  // The least integer id that any file names.
  bool bipartite = false;
  std::string node_table;  // The first node table that has ids, if any does.
  std::string id_header;   // The name of that table's column of ids.

  // A column of the node tables that holds labels or splits. They are read again for it.
  struct Borrowed {
    std::vector<Source> sources;
    std::vector<std::string> columns;
    std::string id;
  };
  Borrowed labels;
  Borrowed splits;
};

// Throws for Reading::blank_row.
[[noreturn]] void FailBlankRow(const Reading& reading);

// The readers, which are called in this order.
void ReadFeatures(Reading& reading);
void ReadEdges(Reading& reading);
void ReadLabels(Reading& reading);
void ReadSplits(Reading& reading);

// Calls the readers above, and decides what the nodes are.
void ReadInput(const ImportJob& job);

}  // namespace sluice
