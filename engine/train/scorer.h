#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "engine/nn/objective.h"
#include "engine/train/run_state.h"
#include "storage/sort/external_sorter.h"

namespace sluice {

// Scores a stream of outputs against their labels, as scikit-learn defines the metrics. A label
// counts as predicted above a probability of a half. ROC AUC is exact, by a sort that may spill; it
// is the mean over the classes that have both positives and negatives, each against the rest.
class Scorer {
 public:
  static uint64_t Footprint(uint32_t classes, Metric metric);
  static uint64_t ScratchBytes(uint64_t rows, uint32_t classes, Metric metric);

  // It will see at most `rows`.
  Scorer(const Resources& resources, LabelKind kind, uint32_t classes, Metric metric,
         uint64_t rows);

  // `outputs` has a packed row for each of the labels'.
  void Add(const Labels& labels, std::span<const float> outputs);
  // Without the metrics that the labels seen leave undefined. Call it once.
  Scores Finish();

 private:
  struct Tally {
    uint64_t actual = 0;
    uint64_t predicted = 0;
    uint64_t both = 0;
  };

  void AddClass(int32_t label, std::span<const float> logits);
  void Rank(uint64_t column, float score, bool positive);
  std::optional<double> RocAuc();

  LabelKind kind_;
  Array<Tally> tallies_;
  uint64_t known_ = 0;  // Rows, or real values.
  double squared_error_ = 0;
  std::unique_ptr<ExternalSorter<uint64_t>> ranked_;
};

}  // namespace sluice
