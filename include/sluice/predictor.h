// A trained model that stays open, for a service.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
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
  std::filesystem::path dataset;  // See PredictOptions::dataset.
  std::vector<int> fanout;        // The neighbours to sample in each hop. Empty: the run's fan-out.
  bool embeddings = false;        // Give the last hidden layer as Prediction::values.
  std::optional<ExperimentalLayer> experimental_layer;
  bool other_edges = false;  // See PredictOptions::other_edges.
};

// A node that the data set lacks. Its neighbours send it messages, and get none from it.
struct NewNode {
  std::vector<float> features;  // A value for each of Predictor::columns(), before any scaling.
  std::vector<std::string> neighbours;  // The neighbours' ids. Each edge weighs 1.
};

// A row that a typed data set lacks, of the type that the run's task labels. It is answered as it
// would be if it alone were appended.
struct NewRow {
  // The row's cells by their columns' names, as a CSV file would hold them: features, foreign keys
  // and its time. A column that is left out, or is empty, is missing.
  std::map<std::string, std::string> cells;
  // See PredictOptions::at. A row that leaves out its time became known at this one.
  std::string at;
};

struct Prediction {
  // The class that `predict` would write, and its probability, if the labels are classes.
  std::string label;
  float score = 0;
  // The probability of each of Predictor::labels(), or the real values.
  std::vector<float> values;
};

// One of a node's best destinations.
struct ScoredNode {
  std::string id;
  float score = 0;
};

// Answers for a run of Engine::Train. It computes on the CPU, and has a budget
// of its own, of which what is spare keeps the rows that calls have read.
//
// Any number of threads may call it. As many calls as EngineOptions::threads, or as the budget has
// room for, run at once, each on its caller's thread. A node's answer is always the same. In a
// child of fork(), the first call opens the run again, with a new budget.
class Predictor {
 public:
  // Opens `run`. `hooks` serve only this call.
  explicit Predictor(const std::filesystem::path& run, const PredictorOptions& options = {},
                     const EngineOptions& resources = {}, const Hooks& hooks = {});
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  const std::vector<std::string>& labels() const;
  // The model's features: "age", "country=DE" for a category, or a number from 0 if it has no name.
  // For a typed data set, the columns that NewRow::cells may have.
  const std::vector<std::string>& columns() const;

  // Predicts each of `ids`. One that is not a node's throws kInput, and leaves the predictor as it
  // was.
  std::vector<Prediction> Predict(std::span<const std::string> ids) const;
  Prediction PredictNew(const NewNode& node) const;
  // These two are for typed data sets. `at` is as PredictOptions::at.
  std::vector<Prediction> PredictAt(std::span<const std::string> ids, const std::string& at) const;
  Prediction PredictRow(const NewRow& row) const;

  // These two are for a run on links, and give what `predict --pairs` and `--top` write. `relation`
  // is for edges that have those. Links with times are predicted after the data set's last.
  // The score of the link from each of `sources` to the same entry of `destinations`.
  std::vector<float> Score(std::span<const std::string> sources,
                           std::span<const std::string> destinations,
                           const std::string& relation = {}) const;
  // Up to `count` destinations, best first, without those that `source` links to unless
  // `keep_known` is set.
  std::vector<ScoredNode> Top(const std::string& source, uint32_t count, bool keep_known = false,
                              const std::string& relation = {}) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice
