// What a run is, and how far it has come.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/nn/learner.h"
#include "engine/train/options.h"
#include "sluice/train.h"
#include "storage/io/file_system.h"

namespace sluice {

struct RunConfig {
  ModelShape shape() const { return ShapeOf(options.model, feature_dim, classes); }

  TrainOptions options;
  Path dataset;  // Absolute.
  std::string dataset_digest;
  uint32_t feature_dim = 0;
  uint32_t classes = 0;
};

// The epoch under way.
struct PartialEpoch {
  uint64_t batches = 0;
  uint64_t labelled = 0;
  double loss_sum = 0;
  double seconds = 0;
};

struct RunProgress {
  std::vector<EpochReport> epochs;
  PartialEpoch partial;
  uint32_t best_epoch = 0;  // From 1; 0 until an epoch has ended.
  bool finished = false;
  std::optional<double> test;  // Once finished.
};

// All that training needs to go on as if it had never stopped. No generator's state is here,
// because every random choice is a function of the seed and the position.
struct Checkpoint {
  static constexpr uint64_t kParameterSets = 4;

  Checkpoint(BufferManager& memory, const ModelShape& shape)
      : learner(memory, shape), best(memory, shape) {}

  LearnerState learner;
  Parameters best;
  RunProgress progress;
};

// The parts of a report that outlive the process.
inline TrainReport ReportOf(const RunProgress& progress, std::string weights_digest) {
  return {.epochs = progress.epochs,
          .metric = "accuracy",
          .best_epoch = progress.best_epoch,
          .test = progress.test,
          .weights_digest = std::move(weights_digest)};
}

}  // namespace sluice
