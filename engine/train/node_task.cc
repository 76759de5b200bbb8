#include "engine/train/node_task.h"

#include <algorithm>
#include <array>
#include <optional>

#include "engine/link/collect_links.h"
#include "engine/nn/node_loss.h"
#include "engine/node/class_weights.h"
#include "engine/node/label_scale.h"
#include "engine/node/scorer.h"
#include "engine/run/agreement.h"
#include "engine/run/train_run.h"
#include "engine/run/trained_nodes.h"
#include "engine/train/input_table.h"
#include "engine/train/training_strategy.h"
#include "engine/train/typed_start.h"
#include "engine/train/warm_weights.h"
#include "storage/base/fail.h"
#include "storage/format/place_cursor.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

void RequireTwoClasses(const LabelSummary& summary, const Examples& examples) {
  const LabelSummary::Listed& commonest = summary.listed.front();
  if (summary.kind != LabelKind::kClass || summary.nodes == 0 ||
      summary.columns[commonest.index].nodes < summary.nodes) {
    return;
  }
  const Graph& dataset = examples.graph();
  if (const TaskTable* const task = examples.task()) {
    Fail(
        ErrorKind::kInput,
        "{}: every training example of \"{}\" has the class {}, so there is nothing to tell apart; "
        "check the task's `label` and `split`",
        dataset.folder().string(), task->info.name, Quote(commonest.name));
  }
  Fail(ErrorKind::kInput,
       "{}: every labelled training node has the class {}, so there is nothing to tell apart; "
       "import it with --labels for nodes of the other classes too, and some of those in training",
       dataset.folder().string(), Quote(commonest.name));
}

// What Metric::kAuto stands for. Tasks on tables are mostly rankings and forecasts, whose custom is
// ROC AUC and MAE.
Metric MetricThatSuits(const LabelSummary& summary, bool typed) {
  if (summary.has_rare_class()) return Metric::kPrAuc;
  if (typed && summary.two_classes()) return Metric::kRocAuc;
  if (typed && summary.kind == LabelKind::kReal) return Metric::kMae;
  return MetricsFor(summary.kind).front();
}

size_t HeldOutIndex(Split split) { return split == Split::kValid ? 0 : 1; }

std::string_view TrivialAnswerFor(LabelKind kind) {
  if (kind == LabelKind::kReal) return "the mean";
  return kind == LabelKind::kClass ? "the commonest class" : "the commonest labels";
}

class NodeTask final : public TrainingTask {
 public:
  explicit NodeTask(const TrainingJob& job)
      : job_(job),
        examples_(job.examples()),
        objective_{job.config.label_kind, job.config.classes,
                   NamedClassWeights(job.resources, examples_, job.options().class_weights)},
        trained_(job.resources, examples_) {}

  uint64_t Footprint() const override {
    const RunConfig& config = job_.config;
    return LabelSummary::Footprint(config.classes) +
           (config.scales_labels ? job_.tensors().Footprint() : 0) +
           (config.learns() ? kVectorsBytes : 0) +
           std::max({LabelSummary::PassingFootprint(examples_),
                     TrainedNodes::Footprint(examples_, job_.resources.io, config.warm()),
                     Scorer::Footprint(config.label_kind, config.classes, config.metric()) +
                         ByteStream::Footprint(kLeastStreamBuffer)});
  }

  uint64_t ScratchBytes() const override {
    const RunConfig& config = job_.config;
    // Only a run that is saved records its links.
    const bool records = RecordsEdges() && !job_.options().out.empty();
    const uint64_t links = records ? LinkSplits::MostTraining(job_.dataset.info()) : 0;
    return TrainedNodes::ScratchBytes(examples_, config.warm()) +
           Scorer::ScratchBytes(config.label_kind, config.classes, config.metric(), MostHeldOut()) +
           (links == 0 ? 0
                       : Fingerprints::ScratchBytes(job_.dataset, links,
                                                    SpareMemory(job_.resources.memory)));
  }

  TaskBounds Bounds(uint32_t batch_size) const override {
    const uint64_t train = examples_.count(Split::kTrain);
    const uint64_t seeds = std::min<uint64_t>(batch_size, std::max(train, MostHeldOut()));
    const uint64_t training_seeds = std::min<uint64_t>(batch_size, train);
    return {.examples = train,
            .training_seeds = training_seeds,
            .seeds = seeds,
            .loss_bytes = NodeLossFootprint(objective_, training_seeds),
            .learner_bytes = ChargeFor<float>(seeds * objective_.classes)};
  }

  bool samples_stored_graph() const override { return !job_.config.typed(); }

  // The training nodes' labels decide the class weights, the label scale and the default metric.
  void Start(RunConfig& config, bool /*resumes*/) override {
    summary_ = std::make_unique<LabelSummary>(job_.resources, examples_);
    if (config.options.class_weights.balanced)
      objective_.class_weights = BalancedClassWeights(*summary_);
    if (config.scales_labels) {
      objective_.scale = ScaleOf(*summary_);
      in_user_units_.emplace(job_.resources.memory, job_.tensors());
    }
    if (config.auto_metric == Metric::kAuto) {  // The run is new.
      RequireTwoClasses(*summary_, examples_);
      config.auto_metric = MetricThatSuits(*summary_, config.typed());
    }
    objective_.absolute = config.absolute_loss();
  }

  const Graph& graph() const override { return job_.dataset; }

  BatchSpec Seeds(Split split) const override { return examples_.Seeds(split); }

  double LossWeight(const Batch& batch) const override {
    return objective_.Weight(LabelsOf(batch));
  }

  void Backpropagate(const Scope& scope, const Value& out, const Batch& batch, double divisor,
                     LossLog& log) const override {
    BackpropagateLabels(scope.tape(), out, objective_, LabelsOf(batch), divisor, log);
  }

  void InheritFromParent(Checkpoint& state) override {
    if (job_.config.typed()) {
      WarmTypedWeights(job_, objective_.scale, state.weights);
    } else {
      WarmWeights(job_, objective_.scale, state.weights);
    }
    if (const auto gap = trained_.AddLineage(job_.options().init_from))
      Fail(ErrorKind::kInput, "{}", *gap);
    LeaveOut(state.progress);
  }

  void RecordExamples(const Path& folder, RunProgress& progress) override {
    const Resources& resources = job_.resources;
    trained_.AddOwn();
    progress.trained_nodes = trained_.Save(folder);
    if (job_.config.typed()) {
      job_.typed().encoders().Save(resources.fs, folder);
      SaveRunSchema(resources.fs, folder, FormatSchema(examples_.ReadNames(resources).schema));
      return;
    }
    const bool on_edges = RecordsEdges();
    if (!on_edges && !job_.config.warm()) return;
    CollectTrainedLinks(resources, job_.dataset,
                        on_edges ? LinksOf(resources, job_.dataset) : nullptr,
                        job_.options().init_from)
        .Save(resources, folder);
  }

  void Resume(RunProgress& progress) override {
    if (!job_.config.warm() || !progress.trained_nodes) return;
    trained_.AddRecord(job_.options().out, *progress.trained_nodes);
    LeaveOut(progress);
  }

  Evaluation Validate(TrainingStrategy& strategy, Checkpoint& state) override {
    if (state.progress.partial.weight == 0) {
      Fail(ErrorKind::kInput, "{}: none of its training nodes has a label{}",
           job_.dataset.folder().string(),
           objective_.class_weights.empty() ? "; check --labels"
                                            : " whose weight is above 0; check --class-weights");
    }
    if (in_user_units_) {
      in_user_units_->CopyFrom(state.candidate());
      ToUserUnits(job_.network(), objective_.scale, *in_user_units_);
    }
    return Evaluate(strategy, Split::kValid, Validated(state), state.progress);
  }

  void KeepBest(const Evaluation& valid, Checkpoint& state) override {
    if (job_.table != nullptr && job_.is_root()) {
      RunVectors kept;
      job_.table->KeepBest(state.progress, kept);
      state.progress.vectors = std::move(kept);
    }
    state.best.CopyFrom(Validated(state));
    state.progress.rare_class = RareClassWith(valid.best_margin);
  }

  Evaluation Test(TrainingStrategy& strategy, Checkpoint& state) override {
    if (job_.table != nullptr) job_.table->UseBest(state.progress);
    Evaluation test = Evaluate(strategy, Split::kTest, state.best, state.progress);
    if (test.scores.empty())
      test.breakdown = Evaluate(strategy, Split::kValid, state.best, state.progress).breakdown;
    return test;
  }

 private:
  uint64_t MostHeldOut() const {
    return std::max(examples_.count(Split::kValid), examples_.count(Split::kTest));
  }

  // No link task starts from a typed run, so such a run need not list its edges.
  bool RecordsEdges() const { return !job_.config.typed() && TrainsOnEdges(job_.options()); }

  Labels LabelsOf(const Batch& batch) const { return objective_.Read(batch.seeds.labels.span()); }

  // The weights that Validate last scored, as they would be saved.
  const Parameters& Validated(const Checkpoint& state) const {
    return in_user_units_ ? *in_user_units_ : state.candidate();
  }

  // For a run that decides between two classes by a margin. Class weights are the user's own way to
  // say where the line between the classes lies.
  std::optional<RareClass> RareClassWith(float best_margin) const {
    if (!summary_->two_classes() || job_.config.metric() != Metric::kPrAuc) return std::nullopt;
    return RareClass{summary_->rarer().index, summary_->rarer().name,
                     objective_.class_weights.empty() ? best_margin : 0};
  }

  // From now on no score counts the nodes in trained_. Throws kInput if that empties a split.
  void LeaveOut(RunProgress& progress);

  // `weights` give the user's units.
  Evaluation Evaluate(TrainingStrategy& strategy, Split split, const Parameters& weights,
                      RunProgress& progress) const;

  const TrainingJob& job_;
  Examples examples_;
  Objective objective_;
  TrainedNodes trained_;                     // The nodes behind this run, on rank 0.
  std::unique_ptr<LabelSummary> summary_;    // The training labels. Null before Start.
  std::optional<Parameters> in_user_units_;  // The latest weights, if real labels are scaled.
  // For validation and for the test: the places of the nodes that are not scored, or null.
  std::array<std::unique_ptr<BlockFile>, 2> left_out_;
};

void NodeTask::LeaveOut(RunProgress& progress) {
  for (const Split split : {Split::kValid, Split::kTest}) {
    const uint64_t nodes = examples(split);
    if (nodes == 0) continue;
    auto places = trained_.PlacesIn(split);
    const uint64_t seen = places->bytes() / sizeof(uint64_t);
    if (seen == nodes && job_.config.typed()) {
      Fail(ErrorKind::kInput,
           "{}: has trained on every {} example of {}, going by their ids and times, so no "
           "held-out score is left; hold out later examples, or drop --init-from",
           job_.options().init_from.string(), Name(split), job_.dataset.folder().string());
    }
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
        fmt::format("{} of the {} {} {} are not scored: the run of --init-from trained on them",
                    seen, nodes, Name(split), examples_.noun()));
  }
}

Evaluation NodeTask::Evaluate(TrainingStrategy& strategy, Split split, const Parameters& weights,
                              RunProgress& progress) const {
  progress.trivial.name = TrivialAnswerFor(objective_.kind);
  const uint64_t nodes = examples(split);
  if (nodes == 0) return {};
  Monitor& monitor = job_.resources.monitor;
  const std::string_view stage = split == Split::kValid ? "validating" : "testing";
  monitor.Report({stage, examples_.noun(), 0, nodes});
  const Metric metric = job_.config.metric();
  const float margin = progress.rare_class ? progress.rare_class->margin : 0;
  const auto scorer =
      Scorer::Create(job_.resources, {objective_, *summary_, metric, margin, nodes});
  PlaceCursor left_out(job_.resources.memory, left_out_.at(HeldOutIndex(split)).get());
  const size_t classes = objective_.classes;
  uint64_t done = 0;
  strategy.Infer(split, weights,
                 [&](std::span<const std::byte> stored, std::span<const float> outputs) {
                   job_.CheckFinite(outputs);
                   const Labels labels = objective_.Read(stored);
                   for (size_t row = 0; row < labels.rows(); ++row) {
                     if (!left_out.Lists(done++))
                       scorer->Add(labels, row, outputs.subspan(row * classes, classes));
                   }
                   monitor.Report({stage, examples_.noun(), done, nodes});
                 });
  Evaluation result = scorer->Finish();
  result.breakdown.split = split;
  if (!result.scores.empty() && !ScoreOf(result.scores, job_.config.metric_name())) {
    monitor.NoticeOnce(
        fmt::format("the {} {} have no {}: no label is true of some and false of others{}",
                    Name(split), examples_.noun(), Name(metric),
                    split == Split::kValid ? ", so their loss chooses the best epoch" : ""));
  }
  AgreeOnEvaluation(job_.ranks.all(), result);
  return result;
}

}  // namespace

std::unique_ptr<TrainingTask> MakeNodeTask(const TrainingJob& job) {
  return std::make_unique<NodeTask>(job);
}

}  // namespace sluice
