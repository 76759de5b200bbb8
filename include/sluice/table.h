// A table of learned vectors, one for each node, with the state of its optimiser.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "sluice/names.h"

namespace sluice {

// Each optimiser changes a row, and its state, only when the row has a gradient.
enum class Optimiser {
  kSgd,
  kMomentum,  // A velocity for each value, which keeps 0.9 of itself and takes 0.1 of the gradient.
  kAdagrad,   // One sum of squares for each row.
};
constexpr auto NamesOf(Optimiser) { return std::array{"sgd", "momentum", "adagrad"}; }

enum class TableHome {
  kMemory,
  kDisk,     // Paged through a buffer.
  kServers,  // Sharded over `sluice serve --role table`.
};
constexpr auto NamesOf(TableHome) { return std::array{"memory", "disk", "servers"}; }

// Where a table lives. A resumed run may change all of this, but for the number of shards.
struct TableOptions {
  // The most bytes of its rows that are in memory at once. Unset: all, if the budget has room.
  std::optional<uint64_t> memory;
  // The table's servers. Each is HOST:PORT, or @FILE for a file of those. Together they have every
  // shard.
  std::vector<std::string> servers;
};

struct TableReport {
  TableHome home = TableHome::kMemory;
  uint64_t bytes = 0;  // The table's size, with the optimiser's state. 0 if there is no table.
  uint64_t buffer_bytes = 0;  // How much of the table is in memory at once.
  // This rank's traffic between the buffer and the table's home.
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  uint64_t warm_nodes = 0;  // The nodes that started from another run's vectors.
};

}  // namespace sluice
