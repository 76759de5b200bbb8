#include "sluice/predictor.h"

#include <filesystem>

#include "engine/host/answerer.h"
#include "engine/host/per_process.h"
#include "engine/infer/open_run.h"

namespace sluice {

struct OpenPredictor {
  OpenPredictor(const Path& run, const PredictorOptions& options, const EngineOptions& resources,
                const Hooks& hooks)
      : own(resources, hooks) {
    RunConfig config = ReadRunConfig(own.resources.fs, run);
    RefuseIf(config.links(),
             "a Predictor is for a run on the labels of nodes; score links with `sluice predict`");
    GiveLayer(options.experimental_layer, config.options);
    CheckInference(config, options.fanout, options.embeddings);
    const auto open = config.typed() ? OpenTypedAnswerer : OpenNodeAnswerer;
    answerer = open(own, std::move(config), options);
    own.monitor.Detach();
  }

  OwnResources own;
  std::unique_ptr<Answerer> answerer;
};

namespace {

// A child of fork() may have another working folder by the time that it opens the run.
PerProcess<OpenPredictor>::Open PredictorOpener(const Path& run, PredictorOptions options,
                                                const EngineOptions& resources) {
  if (!options.dataset.empty()) options.dataset = std::filesystem::absolute(options.dataset);
  return [path = std::filesystem::absolute(run), options = std::move(options), resources] {
    return std::make_unique<OpenPredictor>(path, options, resources, Hooks{});
  };
}

}  // namespace

class Predictor::State {
 public:
  State(const Path& run, const PredictorOptions& options, const EngineOptions& resources,
        const Hooks& hooks)
      : open_{std::make_unique<OpenPredictor>(run, options, resources, hooks),
              PredictorOpener(run, options, resources)} {}

  const Answerer& answerer() const { return *open_.first().answerer; }
  // The answerer, for a call that computes.
  Answerer& Ask() { return *open_.Get().answerer; }

 private:
  PerProcess<OpenPredictor> open_;
};

Predictor::Predictor(const Path& run, const PredictorOptions& options,
                     const EngineOptions& resources, const Hooks& hooks)
    : state_(std::make_unique<State>(run, options, resources, hooks)) {}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

const std::vector<std::string>& Predictor::columns() const { return state_->answerer().columns(); }
const std::vector<std::string>& Predictor::labels() const { return state_->answerer().labels(); }

std::vector<Prediction> Predictor::Predict(std::span<const std::string> ids) const {
  return PredictAt(ids, "");
}
std::vector<Prediction> Predictor::PredictAt(std::span<const std::string> ids,
                                             const std::string& at) const {
  return state_->Ask().PredictAt(ids, at);
}
Prediction Predictor::PredictNew(const NewNode& node) const {
  return state_->Ask().PredictNew(node);
}
Prediction Predictor::PredictRow(const NewRow& row) const { return state_->Ask().PredictRow(row); }

}  // namespace sluice
