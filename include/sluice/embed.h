// Node embeddings from the edges alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "sluice/names.h"
#include "sluice/table.h"

namespace sluice {

enum class EmbedMethod { kDeepWalk, kNode2Vec, kLine };
constexpr auto NamesOf(EmbedMethod) { return std::array{"deepwalk", "node2vec", "line"}; }

enum class LineOrder {
  kFirst,
  kSecond,
  kBoth,  // Each makes half of the vector.
};
constexpr auto NamesOf(LineOrder) { return std::array{"first", "second", "both"}; }

struct EmbedOptions {
  EmbedMethod method = EmbedMethod::kDeepWalk;
  uint32_t dim = 128;
  uint32_t walks = 10;        // From each node, in an epoch.
  uint32_t walk_length = 40;  // In nodes.
  uint32_t window = 10;       // Each step of a walk draws its own, from 1 to this.
  double p = 1;               // node2vec's: a step back weighs 1/p, and a step outwards 1/q.
  double q = 1;
  LineOrder order = LineOrder::kBoth;
  uint32_t samples = 100;  // LINE draws this many times the stored edges in an epoch.
  uint32_t negatives = 5;  // For each pair.
  bool edge_weights = true;
  Optimiser optimiser = Optimiser::kSgd;
  // At the start; it falls in a straight line to the end of the last epoch. Unset: 0.025, or 0.1
  // for Adagrad.
  std::optional<double> lr;
  uint64_t seed = 0;
  std::filesystem::path init_from;  // A run, whose vectors the nodes with the same ids start from.
  uint32_t epochs = 1;

  std::filesystem::path out;  // The run folder.
  double checkpoint_seconds = 300;
  // Continue the run in `out`, or start it if there is none. The data set's contents, and each
  // option whose Effect is kAnswer (see flags.h), must be as they were.
  bool resume = false;
  bool force = false;    // Replace the run in `out`.
  bool dry_run = false;  // Fill only the report's `plan` and `table`.
  TableOptions table;
  // For a table on disk: the times in an epoch that it is swept. 0: chosen from the pairs.
  uint32_t sweeps = 0;
};

struct EmbedEpoch {
  double seconds = 0;  // Walking, paging and training; not checkpoints.
  double loss = 0;     // The mean over the pairs.
  uint64_t pairs = 0;  // Counted as they were trained.
};

struct EmbedPlan {
  uint64_t minimum_memory = 0;
  uint64_t scratch_bytes = 0;  // At most.
  uint64_t walks = 0;          // In an epoch. Each edge that LINE draws is one.
  uint64_t sweeps = 0;         // Likewise.
  // For a table on disk: the blocks that take turns to stay, and the pages that stream past each.
  uint64_t blocks = 0;
  uint64_t pages = 0;
};

// Of this call, on this rank.
struct EmbedProfile {
  double walking_seconds = 0;
  double dealing_seconds = 0;  // Sorting pairs by page, for a table on disk.
  double training_seconds = 0;
  double paging_wait_seconds = 0;
  double checkpoint_seconds = 0;
};

struct EmbedReport {
  std::vector<EmbedEpoch> epochs;  // Those before a resume too.
  std::string weights_digest;      // Of the embeddings, once they are finished.
  uint64_t resumed_at_pair = 0;
  EmbedPlan plan;
  EmbedProfile profile;
  TableReport table;
};

}  // namespace sluice
