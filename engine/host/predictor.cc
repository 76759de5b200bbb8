#include "sluice/predictor.h"

#include <filesystem>

#include "engine/host/answerer.h"
#include "engine/host/per_process.h"
#include "engine/infer/open_run.h"
#include "engine/run/link_options.h"
#include "storage/base/fail.h"

namespace sluice {

struct OpenPredictor {
  OpenPredictor(const Path& run, const PredictorOptions& options, const EngineOptions& resources,
                const Hooks& hooks)
      : own(resources, hooks) {
    RunConfig config = ReadRunConfig(own.resources.fs, run);
    GiveLayer(options.experimental_layer, config.options);
    if (config.links()) {
      RefuseIf(!options.fanout.empty() || options.embeddings || options.other_edges,
               "a Predictor of links takes no fanout, embeddings or other_edges");
      links = config.in_time() ? OpenEventAnswerer(own, config, options)
                               : OpenVectorAnswerer(own, std::move(config), options);
    } else {
      CheckInference(config, options.fanout, options.embeddings);
      const auto open = config.typed() ? OpenTypedAnswerer : OpenNodeAnswerer;
      answerer = open(own, std::move(config), options);
    }
    own.monitor.Detach();
  }

  OwnResources own;
  std::unique_ptr<Answerer> answerer;  // One of these two is set.
  std::unique_ptr<LinkAnswerer> links;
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

  // Null for a run on links.
  const Answerer* answerer() const { return open_.first().answerer.get(); }
  const std::vector<std::string>& no_names() const { return no_names_; }

  // These two are for calls that compute.
  Answerer& Ask() {
    RefuseIf(answerer() == nullptr,
             "the run was trained on links, and has no labels; ask it to score pairs, or for the "
             "top destinations");
    return *open_.Get().answerer;
  }
  LinkAnswerer& AskOfLinks() {
    RefuseIf(answerer() != nullptr,
             "the run was trained on labels, and scores no links; ask it to predict");
    return *open_.Get().links;
  }

 private:
  PerProcess<OpenPredictor> open_;
  std::vector<std::string> no_names_;
};

Predictor::Predictor(const Path& run, const PredictorOptions& options,
                     const EngineOptions& resources, const Hooks& hooks)
    : state_(std::make_unique<State>(run, options, resources, hooks)) {}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

const std::vector<std::string>& Predictor::columns() const {
  return state_->answerer() == nullptr ? state_->no_names() : state_->answerer()->columns();
}
const std::vector<std::string>& Predictor::labels() const {
  return state_->answerer() == nullptr ? state_->no_names() : state_->answerer()->labels();
}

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

std::vector<float> Predictor::Score(std::span<const std::string> sources,
                                    std::span<const std::string> destinations,
                                    const std::string& relation) const {
  if (sources.size() != destinations.size()) {
    Fail(ErrorKind::kUsage, "there are {} sources and {} destinations; give one of each for a pair",
         sources.size(), destinations.size());
  }
  return state_->AskOfLinks().Score(sources, destinations, relation);
}

std::vector<ScoredNode> Predictor::Top(const std::string& source, uint32_t count, bool keep_known,
                                       const std::string& relation) const {
  if (count < 1 || count > kMaxTop)
    Fail(ErrorKind::kUsage, "the count is {}, but must be from 1 to {}", count, kMaxTop);
  return state_->AskOfLinks().Top(source, count, keep_known, relation);
}

}  // namespace sluice
