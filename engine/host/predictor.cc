#include "sluice/predictor.h"

#include <tuple>

#include "engine/host/answerer.h"
#include "engine/infer/open_run.h"

namespace sluice {

class Predictor::State {
 public:
  State(const Path& run, const PredictorOptions& options, const EngineOptions& resources,
        const Hooks& hooks)
      : own_(resources, hooks) {
    RunConfig config = ReadRunConfig(own_.resources.fs, run);
    RefuseIf(config.links(),
             "a Predictor is for a run on the labels of nodes; score links with `sluice predict`");
    GiveLayer(options.experimental_layer, config.options);
    CheckInference(config, options.fanout, options.embeddings);
    const auto open = config.typed() ? OpenTypedAnswerer : OpenNodeAnswerer;
    answerer_ = open(own_, std::move(config), options);
    own_.monitor.Detach();
  }

  const OwnResources& own() const { return own_; }
  const Answerer& answerer() const { return *answerer_; }
  // The answerer, for a call that computes.
  Answerer& Ask() {
    own_.RefuseIfForked();
    return *answerer_;
  }

 private:
  OwnResources own_;
  std::unique_ptr<Answerer> answerer_;
};

Predictor::Predictor(const Path& run, const PredictorOptions& options,
                     const EngineOptions& resources, const Hooks& hooks)
    : state_(std::make_unique<State>(run, options, resources, hooks)) {}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() {
  if (state_ && state_->own().Forked()) std::ignore = state_.release();
}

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
