#include "engine/train/node_part.h"

#include <algorithm>

#include "engine/node/class_weights.h"
#include "engine/node/label_scale.h"
#include "engine/node/scorer.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

// Reads an ascending list of places, or none.
class PlaceCursor {
 public:
  PlaceCursor(BufferManager& memory, const BlockFile* file)
      : stream_(file == nullptr ? nullptr : StreamOf(memory, *file, kLeastStreamBuffer)) {
    Advance();
  }

  // Whether `place` is listed. Call it for each place in turn.
  bool Lists(uint64_t place) {
    if (place != next_) return false;
    Advance();
    return true;
  }

 private:
  void Advance() {
    if (!stream_ || ReadIds(*stream_, sizeof(next_), {&next_, 1}).empty()) next_ = UINT64_MAX;
  }

  std::unique_ptr<ByteStream> stream_;
  uint64_t next_ = 0;
};

void RequireTwoClasses(const LabelSummary& summary, const Graph& dataset) {
  const LabelSummary::Listed& commonest = summary.listed.front();
  if (summary.kind != LabelKind::kClass || summary.nodes == 0 ||
      summary.columns[commonest.index].nodes < summary.nodes) {
    return;
  }
  Fail(ErrorKind::kInput,
       "{}: every labelled training node has the class {}, so there is nothing to tell apart; "
       "import it with --labels for nodes of the other classes too, and some of those in training",
       dataset.folder().string(), Quote(commonest.name));
}

size_t HeldOutIndex(Split split) { return split == Split::kValid ? 0 : 1; }

}  // namespace

uint64_t NodePart::Footprint(const TrainingJob& job) {
  const RunConfig& config = job.config;
  const IoBackend io = job.resources.io;
  return LabelSummary::Footprint(config.classes) +
         std::max({LabelSummary::PassingFootprint(job.dataset),
                   TrainedNodes::Footprint(job.dataset, io, config.warm()),
                   Scorer::Footprint(config.label_kind, config.classes, config.metric()) +
                       ByteStream::Footprint(kLeastStreamBuffer)});
}

uint64_t NodePart::ScratchBytes(const TrainingJob& job) {
  const DatasetInfo& info = job.dataset.info();
  return TrainedNodes::ScratchBytes(info, job.config.warm()) +
         Scorer::ScratchBytes(info.label_kind, info.classes, job.config.metric(),
                              std::max(info.valid, info.test));
}

NodePart::NodePart(TrainingJob& job, RunConfig& config)
    : job_(job), summary_(job.resources, job.dataset) {
  if (config.options.class_weights.balanced)
    job.objective.class_weights = BalancedClassWeights(summary_);
  if (config.scales_labels) job.objective.scale = ScaleOf(summary_);
  if (config.auto_metric == Metric::kAuto) {  // The run is new.
    RequireTwoClasses(summary_, job.dataset);
    config.auto_metric =
        summary_.has_rare_class() ? Metric::kPrAuc : MetricsFor(config.label_kind).front();
  }
}

std::string_view NodePart::trivial_name() const {
  if (summary_.kind == LabelKind::kReal) return "the mean";
  return summary_.kind == LabelKind::kClass ? "the commonest class" : "the commonest labels";
}

// Class weights are the user's own way to say where the line between the classes lies.
std::optional<RareClass> NodePart::RareClassWith(float best_margin) const {
  if (!summary_.two_classes() || job_.config.metric() != Metric::kPrAuc) return std::nullopt;
  return RareClass{summary_.rarer().index, summary_.rarer().name,
                   job_.objective.class_weights.empty() ? best_margin : 0};
}

void NodePart::LeaveOut(const TrainedNodes& trained, RunProgress& progress) {
  for (const Split split : {Split::kValid, Split::kTest}) {
    const uint64_t nodes = SplitSize(job_.dataset.info(), split);
    if (nodes == 0) continue;
    auto places = trained.PlacesIn(split);
    const uint64_t seen = places->bytes() / sizeof(uint64_t);
    if (seen == nodes) {
      Fail(ErrorKind::kInput,
           "{}: has trained on every {} node of {}, going by their ids, so no held-out score is "
           "left; import the graph with the split that the run had, or drop --init-from",
           job_.options().init_from.string(), Name(split), job_.dataset.folder().string());
    }
    progress.left_out.at(HeldOutIndex(split)) = seen;
    if (seen == 0) continue;
    left_out_.at(HeldOutIndex(split)) = std::move(places);
    job_.resources.monitor.Notice(
        fmt::format("{} of the {} {} nodes are not scored: the run of --init-from trained on them",
                    seen, nodes, Name(split)));
  }
}

Evaluation NodePart::Score(TrainingStrategy& strategy, Split split, const Parameters& weights,
                           float margin) const {
  const uint64_t nodes = SplitSize(job_.dataset.info(), split);
  if (nodes == 0) return {};
  Monitor& monitor = job_.resources.monitor;
  const std::string_view stage = split == Split::kValid ? "validating" : "testing";
  monitor.Report({stage, "nodes", 0, nodes});
  const Metric metric = job_.config.metric();
  const auto scorer =
      Scorer::Create(job_.resources, {job_.objective, summary_, metric, margin, nodes});
  PlaceCursor left_out(job_.resources.memory, left_out_.at(HeldOutIndex(split)).get());
  const size_t classes = job_.config.classes;
  uint64_t done = 0;
  strategy.Infer(split, weights, [&](const Labels& labels, std::span<const float> outputs) {
    job_.CheckFinite(outputs);
    for (size_t row = 0; row < labels.rows(); ++row) {
      if (!left_out.Lists(done++))
        scorer->Add(labels, row, outputs.subspan(row * classes, classes));
    }
    monitor.Report({stage, "nodes", done, nodes});
  });
  Evaluation result = scorer->Finish();
  result.breakdown.split = split;
  if (!result.scores.empty() && !ScoreOf(result.scores, job_.config.metric_name())) {
    monitor.NoticeOnce(fmt::format(
        "the {} nodes have no {}: no label is true of some and false of others{}", Name(split),
        Name(metric), split == Split::kValid ? ", so their loss chooses the best epoch" : ""));
  }
  return result;
}

}  // namespace sluice
