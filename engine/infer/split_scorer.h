// Scores a trained model's outputs for the examples of one split, but for those it has trained on.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/infer/label_match.h"
#include "engine/infer/sampled_inference.h"
#include "engine/run/run_config.h"
#include "sluice/predict.h"

namespace sluice {

class SplitScorer {
 public:
  // `stored` are the labels of the data set in `dataset`, whose `split` has that many `examples`.
  // Throws kInput if it has none, or if the run's model does not predict such labels.
  SplitScorer(const Resources& resources, const RunConfig& config, const NamedLabels& model,
              const NamedLabels& stored, const Path& dataset, Split split, uint64_t examples);

  // The host memory and the scratch space that Score takes beside its inference, in bytes.
  uint64_t Footprint() const;
  uint64_t ScratchBytes() const;

  // `training` sums up the data set's training labels. `trained_on` lists the places in the split
  // that are not to be scored, or is null.
  EvaluateReport Score(const SampledInference& inference, const Parameters& weights,
                       LabelSummary training, const BlockFile* trained_on) const;

 private:
  uint64_t CountLeftOut(const BlockFile* trained_on) const;

  const Resources& resources_;
  const RunConfig& config_;
  Path dataset_;
  Split split_;
  uint64_t examples_;
  uint32_t stored_classes_;
  uint32_t outputs_;  // The width of the model's output.
  LabelMatch match_;
};

}  // namespace sluice
