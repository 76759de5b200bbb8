// Scores a stream of outputs against their labels, as scikit-learn defines the metrics, and beside
// them the trivial answer that the training nodes suggest.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "engine/nn/objective.h"
#include "engine/node/label_summary.h"
#include "engine/run/run_state.h"

namespace sluice {

class Scorer {
 public:
  struct Job {
    const Objective& objective;
    const LabelSummary& summary;
    Metric metric;
    float margin;   // The decision margin between two classes: see RareClass.
    uint64_t rows;  // The most rows that the scorer will see.
  };

  static uint64_t Footprint(LabelKind kind, uint32_t classes, Metric metric);
  static uint64_t ScratchBytes(LabelKind kind, uint32_t classes, Metric metric, uint64_t rows);

  static std::unique_ptr<Scorer> Create(const Resources& resources, const Job& job);
  virtual ~Scorer() = default;

  // Takes one row of `labels`, and the model's outputs for it. Real outputs are in the user's
  // units.
  virtual void Add(const Labels& labels, size_t row, std::span<const float> outputs) = 0;
  // Returns the scores, without the metrics that the labels seen leave undefined. Call it once.
  virtual Evaluation Finish() = 0;
};

}  // namespace sluice
