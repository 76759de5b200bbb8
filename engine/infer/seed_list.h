// A user's list of nodes of one type, which may give each a time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sluice/formats.h"
#include "storage/ids/id_finder.h"
#include "storage/input/table.h"

namespace sluice {

struct SeedListFile {
  Path file;
  ReadOptions read;
  bool wants_times = false;  // If not, any times in the file are ignored.
  std::string time_column;   // The column of times. Empty: the one named "time", if there is one.
  TimeStyle style;           // Times are written in this style, or in ISO 8601.
};

struct SeedList {
  std::unique_ptr<BlockFile> seeds;  // TimedNodes in the order given, with any repeats.
  bool timed = false;                // Whether the list gave their times.
};

// Whether a column seems to hold times, by its header and the first row of `first`.
bool SeemsToHoldTimes(const TableInfo& table, const CellBatch& first, size_t column,
                      const TimeStyle& style);

// The node of `id`, which may have the apostrophe that our CSV puts before a formula, or kNoNode.
NodeId FindAsWritten(IdFinder& finder, std::string_view id);

// The working memory of ReadSeedList at the least, in bytes.
uint64_t LeastSeedListMemory(const NodeSet& set);

// Reads ids of `set`, which is one of the graph's. Neither they nor the set's need fit in memory.
// Throws kInput for an empty list, and with the file and line for an unknown id or a bad time. A
// column that seems to hold times, and that nothing names, is an error too: to ignore it would show
// those rows their future.
SeedList ReadSeedList(const Resources& resources, const Graph& graph, const NodeSet& set,
                      const SeedListFile& list);

}  // namespace sluice
