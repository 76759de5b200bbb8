// Cutting a graph into parts. docs/partition.md describes the methods.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "sluice/formats.h"
#include "sluice/names.h"

namespace sluice {

enum class PartitionMethod {
  kMultilevel,
  kGrem,
  kGremFrozen,  // GREM with each node fixed at its first assignment.
  kSpring,
  kDbh,
  kGreedy,
  kHdrf,
  kTwoPsL,
  kHash,
};
constexpr auto NamesOf(PartitionMethod) {
  return std::array{"multilevel", "grem", "grem-frozen", "spring", "dbh",
                    "greedy",     "hdrf", "2ps-l",       "hash"};
}

struct PartitionOptions {
  uint32_t parts = 0;                     // The number of parts. It may be left at 0 with `from`.
  std::optional<PartitionMethod> method;  // Unset: kMultilevel, unless there is a `from`.
  // An assignment to use instead of a method: a table of node and part, or a METIS file named
  // *.part or *.part.N.
  std::filesystem::path from;
  ReadOptions read_from;
  bool refine = false;  // Improve the result by further passes.
  uint64_t seed = 0;

  // The share of the edges that is held in memory at once. Otherwise a million edges; for GREM, 1%
  // if that is more.
  std::optional<double> chunk;

  // How far a part may be above the mean. Otherwise 3% for multilevel, GREM, `refine` and the two
  // options below, and whatever the method gives for the rest. `refine` gives up its 3% where that
  // would raise the cut.
  std::optional<double> imbalance;
  bool balance_edges = false;  // Balance the parts' edges as well as their nodes.
  bool balance_train = false;

  // The file for each node's part. It ends in .csv, .parquet or .npy; or in .part or .part.N for
  // METIS's format.
  std::filesystem::path assignment;
  bool raw_text = false;      // See PredictOptions::raw_text.
  std::filesystem::path out;  // The folder for a data set in which each part is contiguous.
  bool halo_rows = false;     // Store a copy of its halo's features with each part of `out`.

  bool force = false;    // Replace the outputs.
  bool dry_run = false;  // Fill only `parts`, `chunk_edges`, `minimum_memory` and `scratch_bytes`.
};

struct PartitionReport {
  uint32_t parts = 0;
  double cut = 0;            // The share of the stored edges that join two parts.
  double balance = 0;        // The largest part's nodes over the mean part's.
  double edge_balance = 0;   // The same ratio for incoming edges.
  double train_balance = 0;  // The same ratio for training nodes. 0 if there are none.
  double replication = 0;    // Nodes and their copies in halos, over nodes.
  std::string digest;        // A hash of the nodes' parts, in the nodes' stored order.

  uint64_t chunk_edges = 0;      // The cap on edges that `chunk` sets.
  uint64_t most_edges_held = 0;  // The most edges that were in memory as a graph, ours or METIS's.
  uint64_t bytes_read = 0;       // The bytes read in passes over graphs.
  uint64_t scratch_bytes = 0;    // The peak use of scratch space. A dry run gives an estimate.
  uint64_t minimum_memory = 0;   // The smallest budget that would do, in bytes.
};

}  // namespace sluice
