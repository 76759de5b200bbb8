#include "engine/train/event_task.h"

#include <algorithm>

#include "engine/run/link_options.h"
#include "engine/run/train_run.h"
#include "storage/base/fail.h"
#include "storage/schema/times.h"

namespace sluice {

uint64_t EventTask::Footprint() const {
  return EventLog::Footprint(view_) + Candidates::Footprint(job_.dataset);
}

TaskBounds EventTask::Bounds(uint32_t /*batch_size*/) const {
  return {.examples = view_.task.info.train * (view_.edges.undirected ? 2 : 1)};
}

RunConfig EventTask::ReadParent() const {
  FileSystem& fs = job_.resources.fs;
  const Path& run = job_.options().init_from;
  RunConfig parent = IsEmbedRun(fs, run) ? RunConfig() : ReadRunConfig(fs, run);
  if (!parent.in_time()) {
    Fail(ErrorKind::kUsage, "{}: was not trained on links in time; drop --init-from", run.string());
  }
  if (const uint32_t dim = parent.options.learned.dim; dim != job_.options().learned.dim) {
    Fail(ErrorKind::kUsage, "{0}: its vectors have {1} values, not {2}; pass --dim {1}",
         run.string(), dim, job_.options().learned.dim);
  }
  MovesInto(job_.resources, job_.dataset, parent.link_ends, run);
  return parent;
}

void EventTask::Start(RunConfig& config, bool resumes) {
  const Resources& resources = job_.resources;
  const LinkOptions& options = config.options.link;
  config.link_ends = LearnedIdsOf(resources, job_.dataset);
  if (config.warm() && !resumes) config.inherited_until = ReadParent().trained_until;
  candidates_ = Candidates::Read(resources, job_.dataset, options.candidates, options.read);
  if (candidates_) config.links_digest = HexDigest(candidates_->Digest());
  log_ = std::make_unique<EventLog>(resources, view_,
                                    EventSplits{options.split_ratio, config.inherited_until});
  config.trained_until = std::max(config.inherited_until, log_->span(Split::kTrain).last);
  for (const Split split : {Split::kValid, Split::kTest}) {
    if (log_->count(split) > 0 || log_->left_out(split) == 0) continue;
    Fail(ErrorKind::kInput,
         "{}: has trained on links up to {}, which no {} link is after, so no held-out score is "
         "left; hold out later links{}, or drop --init-from",
         config.options.init_from.string(),
         FormatTime(config.inherited_until, view_.task.time_style), Name(split),
         view_.task.split(split).rows == 0 ? ", pass --edge-split 1,0,0" : "");
  }
  counts_ = AnnounceEvents(resources, *log_, options, candidates_.get());
}

// An append keeps nodes' numbers, so the parent's vectors are the first.
void EventTask::InheritFromParent(Checkpoint& state) {
  const Path& run = job_.options().init_from;
  const Parameters old(job_.resources.memory,
                       ReadRunConfig(job_.resources.fs, run).history_shape().tensors());
  ReadModel(job_.resources.fs, run, old);
  for (size_t i = 0; i < old.tensors().size(); ++i) {
    const Range from = old.tensors()[i].floats;
    std::ranges::copy(old.values().subspan(from.begin, from.size()),
                      state.weights.values().data() + state.weights.tensors()[i].floats.begin);
  }
  job_.resources.monitor.Notice(fmt::format("the weights start from {}", run.string()));
}

Evaluation EventTask::Validate(TrainingStrategy& /*strategy*/, Checkpoint& state) {
  if (state.progress.partial.weight == 0) {
    Fail(ErrorKind::kInput,
         "{}: no training link of \"{}\" leads to a node that has an earlier link, so there is "
         "nothing to learn from; check its `time` and `split`, --edge-split and any --candidates",
         job_.dataset.folder().string(), view_.task.info.name);
  }
  job_.CheckFinite(state.weights.values());
  return Evaluate(Split::kValid, state.weights, state.progress);
}

void EventTask::KeepBest(const Evaluation& /*valid*/, Checkpoint& state) {
  state.best.CopyFrom(state.weights);
}

Evaluation EventTask::Test(TrainingStrategy& /*strategy*/, Checkpoint& state) {
  return Evaluate(Split::kTest, state.best, state.progress);
}

Evaluation EventTask::Evaluate(Split split, const Parameters& weights,
                               RunProgress& progress) const {
  const TrainOptions& options = job_.options();
  const bool by_source = GoesBySource(job_.config.metric());
  const EventScoring wanted =
      split == Split::kTest ? EventScoring() : EventScoring{!by_source, by_source};
  EventModel model{*log_, &weights, static_cast<size_t>(options.model.fanout.front()),
                   candidates_.get()};
  Evaluation result{.scores = ScoreEvents(job_.resources, model, options.link, split, wanted)};
  progress.trivial.name = "the most popular node";
  progress.left_out = {log_->left_out(Split::kValid), log_->left_out(Split::kTest)};
  // Popularity does not change from one epoch to the next.
  if (split == Split::kTest || !progress.trivial.valid) {
    result.trivial = ScoreEvents(job_.resources, {.log = *log_, .candidates = candidates_.get()},
                                 options.link, split, wanted);
  }
  return result;
}

}  // namespace sluice
