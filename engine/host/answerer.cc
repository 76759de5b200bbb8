#include "engine/host/answerer.h"

#include <algorithm>
#include <cmath>

#include "engine/nn/decision.h"
#include "engine/run/train_run.h"

namespace sluice {

Interpreter::Interpreter(const Resources& resources, const RunConfig& config,
                         const PredictorOptions& options)
    : output_(options.embeddings ? Output::kEmbeddings : Output::kLogits),
      kind_(config.label_kind),
      rare_class_(ReadRunResults(resources.fs, config.options.out).rare_class),
      labels_(NamesOrNumbers(ReadRunSchema(resources, config.options.out).schema.labels,
                             config.classes)) {}

Prediction Interpreter::Interpret(std::span<const float> outputs) const {
  Prediction prediction{.values = {outputs.begin(), outputs.end()}};
  if (output_ == Output::kEmbeddings || kind_ == LabelKind::kReal) return prediction;
  if (kind_ == LabelKind::kMultiLabel) {
    for (float& value : prediction.values) value = 1 / (1 + std::exp(-value));
    return prediction;
  }
  const auto best = std::ranges::max_element(outputs);
  float total = 0;
  for (float& value : prediction.values) total += value = std::exp(value - *best);
  for (float& value : prediction.values) value /= total;
  const uint32_t chosen = ChooseClass(outputs, rare_class_);
  prediction.label = labels_[chosen];
  prediction.score = prediction.values[chosen];
  return prediction;
}

}  // namespace sluice
