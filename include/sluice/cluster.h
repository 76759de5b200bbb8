// Shards, and the servers that feed trainers on other machines.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "sluice/names.h"

namespace sluice {

struct ShardOptions {
  uint32_t shards = 0;
  // The output folder. It gets `graph`, the data set without its features, and `shard-0` and so on,
  // with their rows.
  std::filesystem::path out;
  bool force = false;
  bool dry_run = false;
};

struct ShardReport {
  uint64_t graph_bytes = 0;
  std::vector<uint64_t> rows;  // The number of feature rows in each shard.
  uint64_t row_bytes = 0;
  bool by_parts = false;  // Whether each shard has whole parts, and not stripes of rows.
  uint64_t minimum_memory = 0;
};

enum class Role {
  kFeatures,  // Holds one shard of the feature rows.
  kBatches,   // Samples and gathers.
  kTable,     // Holds one shard of a learned table, and its optimiser's state.
};
constexpr auto NamesOf(Role) { return std::array{"features", "batches", "table"}; }

// What a batch server spends its memory on.
enum class Hold {
  kGraph,  // As much of the whole data set as fits.
  kParts,  // The parts that trainers deal to it, for Strategy::kPartition.
};
constexpr auto NamesOf(Hold) { return std::array{"graph", "parts"}; }

struct ServeOptions {
  Role role = Role::kFeatures;
  // The shard of the features or of the table that is served. With 0 `shards`, it is the one that
  // the folder holds.
  uint32_t shard = 0;
  uint32_t shards = 0;
  Hold hold = Hold::kGraph;
  // The address to listen at, as HOST:PORT. Port 0 takes a free one. Any host but loopback needs
  // NetworkOptions::token.
  std::string listen = "127.0.0.1:7340";
  uint32_t max_connections = 32;  // The most open connections. A trainer makes one.
  // Called once, with the address, when clients may connect.
  std::function<void(const std::string&)> listening;
  bool dry_run = false;
  // For Role::kTable: the folder that gets a subfolder for each run. Empty: `table-I-of-N`.
  std::filesystem::path out;
};

struct ServeReport {
  uint64_t minimum_memory = 0;
  uint64_t rows = 0;
  uint64_t rows_in_memory = 0;
};

struct ServerStatus {
  Role role = Role::kFeatures;
  uint32_t shard = 0;
  uint32_t shards = 0;
  std::string dataset_digest;
  std::string health;  // "ok", or the last failure to read the data set.
  double uptime_seconds = 0;
  std::vector<std::pair<std::string, uint64_t>> counters;
};

}  // namespace sluice
