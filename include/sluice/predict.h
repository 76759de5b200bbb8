#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "sluice/dataset.h"
#include "sluice/train.h"

namespace sluice {

struct PredictOptions {
  std::filesystem::path out;

  // With one of these, the chosen nodes' neighbourhoods are sampled. With neither, every node is
  // predicted from its full neighbourhood, layer by layer.
  std::optional<Split> split;
  std::filesystem::path nodes;  // A list of ids. The output keeps its order.

  std::filesystem::path dataset;  // Empty: the one that the run was trained on.
  bool embeddings = false;        // Write the last hidden layer instead of predictions.

  // For chosen nodes. Each is the run's unless given.
  std::vector<int> fanout;
  std::optional<uint32_t> batch_size;
  std::optional<uint64_t> seed;

  bool force = false;    // Replace `out`.
  bool dry_run = false;  // Fill only the report's `nodes` and `plan`.
};

struct PredictReport {
  uint64_t nodes = 0;
  Plan plan;
  Profile profile;
};

}  // namespace sluice
