// A trained model that stays open, for a service.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/error.h"
#include "sluice/experimental_layer.h"
#include "sluice/runtime.h"

namespace sluice {

struct PredictorOptions {
  std::filesystem::path dataset;  // As in PredictOptions.
  std::vector<int> fanout;        // Empty: the run's.
  bool embeddings = false;        // Give the last hidden layer as Prediction::values.
  std::optional<ExperimentalLayer> experimental_layer;
  bool other_edges = false;  // As in PredictOptions.
};

// One that the data set lacks. Its neighbours send it messages, and get none from it.
struct NewNode {
  std::vector<float> features;          // In Predictor::columns(), before any scaling.
  std::vector<std::string> neighbours;  // Their ids. Each edge weighs 1.
};

struct Prediction {
  // The class that `predict` would write, and its probability, if the labels are classes.
  std::string label;
  float score = 0;
  // The probability of each of Predictor::labels(), or the real values.
  std::vector<float> values;
};

// For a run on the labels of nodes. It computes on the CPU, and has a budget of its own, of which
// what is spare keeps the rows that calls have read.
//
// Any number of threads may call it. As many calls as EngineOptions::threads, or as the budget has
// room for, run at once, each on its caller's thread. A node's answer is always the same. A child
// of fork() cannot use it.
class Predictor {
 public:
  // `hooks` serve only this call.
  explicit Predictor(const std::filesystem::path& run, const PredictorOptions& options = {},
                     const EngineOptions& resources = {}, const Hooks& hooks = {});
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  const std::vector<std::string>& labels() const;
  // The model's features: "age", "country=DE" for a category, or a number from 0 if it has no name.
  const std::vector<std::string>& columns() const;

  // An id that is not a node's throws kInput, and leaves the predictor as it was.
  std::vector<Prediction> Predict(std::span<const std::string> ids) const;
  Prediction PredictNew(const NewNode& node) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice
