// What a run is, and how far it has come.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/nn/averager.h"
#include "engine/nn/model.h"
#include "engine/run/options.h"
#include "engine/table/run_table.h"
#include "engine/table/vectors.h"
#include "sluice/train.h"
#include "storage/format/checksum.h"
#include "storage/io/file_system.h"

namespace sluice {

struct RunConfig {
  bool links() const { return options.task == Task::kLink; }
  bool learns() const { return options.inputs != Inputs::kFeatures; }
  bool warm() const { return !options.init_from.empty(); }
  // Whether the table's rows are themselves what links are scored on.
  bool bare() const {
    return links() && options.inputs == Inputs::kLearned && options.model.kind == ModelKind::kNone;
  }
  uint32_t learned_dim() const { return learns() ? options.learned.dim : 0; }

  Model MakeModel() const;
  TableShape table_shape() const;

  Metric metric() const;
  std::string metric_name() const;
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
  uint64_t nodes = 0;
  uint32_t relations = 0;
  bool undirected = false;
  std::string links_digest;  // Of those that are held out.
  // These two are settled when a run starts, and a resumed run keeps them.
  Metric auto_metric = Metric::kAuto;  // What Metric::kAuto stands for, once the labels are read.
  bool scales_labels = false;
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

inline std::optional<double> ScoreOf(const Scores& scores, const std::string& metric) {
  const auto found = scores.find(metric);
  return found == scores.end() ? std::nullopt : std::optional(found->second);
}

// How a model does on one split.
struct Evaluation {
  Scores scores;
  Scores trivial;  // Those of the trivial answer.
  std::optional<double> loss;
  float best_margin = 0;  // Of two classes: the RareClass::margin that suits this split best.
  Breakdown breakdown;
};

struct RunProgress {
  std::vector<EpochReport> epochs;
  PartialEpoch partial;
  uint32_t best_epoch = 0;  // From 1; 0 until an epoch has ended.
  bool finished = false;
  // These three are set once the run has finished.
  Scores test;
  Breakdown breakdown;
  bool stalled = false;  // It ended for want of improvement.

  TrivialAnswer trivial;
  std::optional<RareClass> rare_class;      // Of the best epoch.
  std::optional<FileRecord> trained_nodes;  // See trained_nodes.h.
  std::array<uint64_t, 2> left_out{};       // Of validation's scores, and of the test's.

  TableMark table;
  std::string table_digest;  // Once finished.
  uint64_t warm_nodes = 0;
  RunVectors vectors;  // Of the best epoch.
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
  Parameters best;           // As it is saved: with real labels, it gives the user's units.
  OptimiserState optimiser;  // When averaging it has no tensors, and counts all the parts' steps.
  std::optional<Averager> averager;
  RunProgress progress;
};

// The parts of a report that outlive the process.
TrainReport ReportOf(const RunConfig& config, const RunProgress& progress,
                     std::string weights_digest);

}  // namespace sluice
