// The part that one table plays in a drafted schema, as lines of YAML.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "storage/schema/find_keys.h"

namespace sluice {

// One named entry under `nodes`, `edges` or `tasks`.
struct DraftEntry {
  enum class Section { kNodes, kEdges, kTasks };

  Section section = Section::kNodes;
  std::string name;
  std::vector<std::string> lines;   // Each is `key: value`, with no indent.
  std::vector<std::string> doubts;  // What a person should check.
};

// The entries for tables[index]: one, or two if a table of nodes has labels in it.
std::vector<DraftEntry> DraftEntries(std::span<const TableProfile> tables, size_t index,
                                     const TableKeys& keys);

}  // namespace sluice
