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
  kBoth,  // Each order makes half of the vector.
};
constexpr auto NamesOf(LineOrder) { return std::array{"first", "second", "both"}; }

struct EmbedOptions {
  EmbedMethod method = EmbedMethod::kDeepWalk;
  uint32_t dim = 128;
  uint32_t walks = 10;        // The walks from each node in an epoch.
  uint32_t walk_length = 40;  // The nodes in a walk.
  // The largest context window. Each step of a walk draws its own, from 1 to this.
  uint32_t window = 10;
  double p = 1;  // node2vec's bias: a step back weighs 1/p, and a step outwards 1/q.
  double q = 1;
  LineOrder order = LineOrder::kBoth;
  uint32_t samples = 100;  // LINE draws this many times the stored edges in an epoch.
  uint32_t negatives = 5;  // The negative samples for each pair.
  bool edge_weights = true;
  Optimiser optimiser = Optimiser::kSgd;
  // The first learning rate, which falls in a straight line to the end of the last epoch. Unset:
  // 0.025, or 0.1 for Adagrad.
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
  // The times in an epoch that a table on disk is swept. 0: chosen from the pairs.
  uint32_t sweeps = 0;
};

struct EmbedEpoch {
  double seconds = 0;  // The time spent walking, paging and training, but not on checkpoints.
  double loss = 0;     // The mean loss of the pairs.
  uint64_t pairs = 0;  // The pairs that were trained on.
};

struct EmbedPlan {
  uint64_t minimum_memory = 0;
  uint64_t scratch_bytes = 0;  // An upper bound on the scratch space.
  uint64_t walks = 0;          // The walks in an epoch. Each edge that LINE draws is one.
  uint64_t sweeps = 0;         // The sweeps of the table in an epoch.
  // For a table on disk: the blocks that take turns to stay, and the pages that stream past each.
  uint64_t blocks = 0;
  uint64_t pages = 0;
};

// What one call of Engine::Embed did on this rank.
struct EmbedProfile {
  double walking_seconds = 0;
  double dealing_seconds = 0;  // The time spent sorting pairs by page, for a table on disk.
  double training_seconds = 0;
  double paging_wait_seconds = 0;
  double checkpoint_seconds = 0;
};

struct EmbedReport {
  std::vector<EmbedEpoch> epochs;  // Every epoch, with those before a resume.
  std::string weights_digest;      // A hash of the embeddings, once they are finished.
  uint64_t resumed_at_pair = 0;
  EmbedPlan plan;
  EmbedProfile profile;
  TableReport table;
};

}  // namespace sluice
