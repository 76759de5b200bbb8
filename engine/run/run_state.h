// How far a run of `train` has come.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/run/averager.h"
#include "engine/run/run_config.h"
#include "engine/run/run_results.h"
#include "engine/table/run_table.h"
#include "storage/format/checksum.h"

namespace sluice {

// The epoch under way.
struct PartialEpoch {
  void Add(double step_weight, double step_loss, double step_seconds) {
    ++batches;
    weight += step_weight;
    loss_sum += step_loss;
    seconds += step_seconds;
  }

  uint64_t batches = 0;
  uint32_t parts = 0;  // The parts that are done, where they take whole turns.
  double weight = 0;   // What loss_sum is divided by.
  double loss_sum = 0;
  double seconds = 0;
};

// Scores by their metrics' names.
using Scores = std::map<std::string, double>;

inline std::optional<double> ScoreOf(const Scores& scores, const std::string& metric) {
  const auto found = scores.find(metric);
  return found == scores.end() ? std::nullopt : std::optional(found->second);
}

// How a model does on one split.
struct Evaluation {
  Scores scores;
  Scores trivial;  // The scores of the trivial answer.
  std::optional<double> loss;
  float best_margin = 0;  // With two classes, the RareClass::margin that suits this split best.
  Breakdown breakdown;
};

struct RunProgress : RunResults {
  std::vector<EpochReport> epochs;
  PartialEpoch partial;
  uint32_t best_epoch = 0;  // The best epoch counts from 1, and is 0 until an epoch has ended.
  TrivialAnswer trivial;
  std::array<uint64_t, 2> left_out{};  // The nodes or links left out of the valid and test scores.
  TableMark table;
  uint64_t warm_nodes = 0;  // The nodes that started from another run's vectors.

  // The members below are set once the run has finished.
  Scores test;
  Breakdown breakdown;
  bool stalled = false;  // Whether the run ended for want of improvement.
  std::string table_digest;
};

// All that training needs to go on as if it had never stopped, but for the optimisers of parts that
// are averaged. No generator's state is here, because every random choice is a function of the seed
// and the position.
struct Checkpoint {
  static uint64_t Footprint(const RunConfig& config, const TensorList& tensors) {
    return ((config.typed() ? 3 : 2) * tensors.Footprint()) +
           (config.averages() ? Averager::Footprint(tensors) : 2 * tensors.Footprint());
  }

  Checkpoint(BufferManager& memory, const RunConfig& config, const TensorList& tensors)
      : weights(memory, tensors),
        best(memory, tensors),
        optimiser(memory, config.averages() ? TensorList() : tensors) {
    if (config.averages()) averager.emplace(memory, tensors);
    if (config.typed()) mean.emplace(memory, tensors);
  }

  // The weights that are validated at the end of an epoch.
  const Parameters& candidate() const { return mean ? *mean : weights; }

  Parameters weights;
  Parameters best;           // The best weights as saved: with real labels, in the user's units.
  OptimiserState optimiser;  // When parts are averaged, it only counts all their steps.
  std::optional<Averager> averager;
  std::optional<Parameters> mean;  // For a typed run. See weight_mean.h.
  RunProgress progress;
};

// The members of a report that outlive the process.
TrainReport ReportOf(const RunConfig& config, const RunProgress& progress,
                     std::string weights_digest);

}  // namespace sluice
