#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "storage/dataset/column.h"
#include "storage/dataset/time.h"

namespace sluice {

// A row of the seeds' type that the graph does not have. Its node is one past the type's last. It
// is sampled as if it had been appended after all other rows: each of its keys gives it an edge
// from the row that the key names, and gives that row one more edge, after all that are no later.
struct AppendedRow {
  Time time = kAlways;          // When it became known. It is ignored if the type has no times.
  std::vector<uint32_t> cells;  // A cell for each of the type's.
  // The node that each foreign key names, by the key's column. An empty key is left out.
  std::map<std::string, NodeId, std::less<>> keys;
};

}  // namespace sluice
