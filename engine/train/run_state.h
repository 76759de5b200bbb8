// What a run is, and how far it has come.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/nn/model.h"
#include "engine/train/averager.h"
#include "engine/train/options.h"
#include "sluice/train.h"
#include "storage/io/file_system.h"

namespace sluice {

struct RunConfig {
  Model MakeModel() const { return {options.model, feature_dim, classes, weighted}; }
  Metric metric() const { return ChooseMetric(options.metric, label_kind); }
  bool averages() const {
    return options.strategy == Strategy::kPartition && options.sync == Sync::kAverage;
  }

  TrainOptions options;
  Path dataset;  // Absolute.
  std::string dataset_digest;
  uint32_t feature_dim = 0;
  uint32_t classes = 0;
  LabelKind label_kind = LabelKind::kClass;
  bool weighted = false;
};

// The epoch under way.
struct PartialEpoch {
  void Add(double step_weight, double step_loss, double step_seconds) {
    ++batches;
    weight += step_weight;
    loss_sum += step_loss;
    seconds += step_seconds;
  }

  uint64_t batches = 0;
  uint32_t parts = 0;  // That are done, with Strategy::kPartition.
  double weight = 0;   // What loss_sum is divided by.
  double loss_sum = 0;
  double seconds = 0;
};

// By the metric's name.
using Scores = std::map<std::string, double>;

inline std::optional<double> ScoreOf(const Scores& scores, Metric metric) {
  const auto found = scores.find(std::string(Name(metric)));
  return found == scores.end() ? std::nullopt : std::optional(found->second);
}

struct RunProgress {
  std::vector<EpochReport> epochs;
  PartialEpoch partial;
  uint32_t best_epoch = 0;  // From 1; 0 until an epoch has ended.
  bool finished = false;
  Scores test;  // Once finished.
};

// All that training needs to go on as if it had never stopped, but for the optimisers of parts that
// are averaged. No generator's state is here, because every random choice is a function of the seed
// and the position.
struct Checkpoint {
  static uint64_t Footprint(const RunConfig& config, const TensorList& tensors) {
    return (2 * tensors.Footprint()) +
           (config.averages() ? Averager::Footprint(tensors) : 2 * tensors.Footprint());
  }

  Checkpoint(BufferManager& memory, const RunConfig& config, const TensorList& tensors)
      : weights(memory, tensors),
        best(memory, tensors),
        optimiser(memory, config.averages() ? TensorList() : tensors) {
    if (config.averages()) averager.emplace(memory, tensors);
  }

  Parameters weights;
  Parameters best;
  OptimiserState optimiser;  // When averaging it has no tensors, and counts all the parts' steps.
  std::optional<Averager> averager;
  RunProgress progress;
};

// The parts of a report that outlive the process.
inline TrainReport ReportOf(const RunConfig& config, const RunProgress& progress,
                            std::string weights_digest) {
  return {.epochs = progress.epochs,
          .metric = std::string(Name(config.metric())),
          .best_epoch = progress.best_epoch,
          .test = ScoreOf(progress.test, config.metric()),
          .test_scores = progress.test,
          .weights_digest = std::move(weights_digest)};
}

}  // namespace sluice
