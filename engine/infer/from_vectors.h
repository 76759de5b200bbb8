// Predictions from a run that has kept a vector for each node: of `embed`, or of a link model.
#pragma once

#include "engine/infer/child_encoder.h"
#include "engine/link/link_scorer.h"
#include "sluice/predict.h"
#include "storage/dataset/schema.h"

namespace sluice {

struct VectorJob {
  const Resources& resources;
  const PredictOptions& options;
  const Graph& dataset;  // The data set that the run was trained on, or that of `encoder`.
  const Schema& schema;
  const LinkModel& model;
  Device& device;
  const ChildEncoder* encoder = nullptr;  // If given, its vectors take the place of the model's.
};

// Throws kUsage for options that are not for such a run, or that ask for nothing.
void CheckVectorOptions(const PredictOptions& options);

PredictReport PredictFromVectors(const VectorJob& job);

}  // namespace sluice
