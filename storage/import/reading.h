// The first stage: every file is parsed once, into the spool, and ids become nodes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/import/spool.h"

namespace sluice {

// What the readers of edges, features, labels and splits share, and what they learn of the nodes.
struct Reading {
  // `source` has one row for each node, or says how many there are. All that do must agree.
  void CountNodes(uint64_t count, const std::string& source);

  const ImportJob& job;
  SpoolWriter spool;

  std::optional<uint64_t> node_count;
  std::string counted_by;
  uint64_t first_id = 0;
  bool bipartite = false;
  std::string node_table;  // The first that has ids, if any does.

  // A column of the node tables that holds labels or splits. They are read again for it.
  struct Borrowed {
    std::vector<Source> sources;
    std::vector<std::string> columns;
    std::string id;
  };
  Borrowed labels;
  Borrowed splits;
};

// In this order.
void ReadFeatures(Reading& reading);
void ReadEdges(Reading& reading);
void ReadLabels(Reading& reading);
void ReadSplits(Reading& reading);

// Calls those, and settles what the nodes are.
void ReadInput(const ImportJob& job);

}  // namespace sluice
