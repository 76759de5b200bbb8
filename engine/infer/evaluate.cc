#include "engine/infer/evaluate.h"

#include <algorithm>
#include <utility>

#include "engine/infer/evaluate_links.h"
#include "engine/infer/open_run.h"
#include "engine/infer/predict_options.h"
#include "engine/infer/split_scorer.h"
#include "engine/run/trained_nodes.h"
#include "storage/base/fail.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

// The places in the split of the examples that the run, or one behind it, has trained on.
std::unique_ptr<BlockFile> TrainedPlaces(TrainedNodes trained, const RunConfig& config,
                                         const EvaluateOptions& options) {
  if (options.other_nodes) return nullptr;
  if (trained.AddLineage(config.options.out)) {
    Fail(ErrorKind::kInput,
         "{}: does not record the nodes that it trained on, which must not be scored, and a data "
         "set or run that it came from is gone; put that back, or train again",
         config.options.out.string());
  }
  return trained.PlacesIn(options.split);
}

void CheckOtherNodes(const RunConfig& config, const Graph& dataset,
                     const EvaluateOptions& options) {
  RefuseIf(options.other_nodes && dataset.info().digest == config.dataset_digest,
           "--other-nodes is for another data set than the run's");
}

// The job of scoring a split of `examples`, but for what to sample.
InferenceJob JobOfSplit(const Resources& resources, const RunConfig& config,
                        const EvaluateOptions& options, const Devices& devices,
                        const Examples& examples, const SplitScorer& scorer) {
  BatchSpec spec = examples.Seeds(options.split);
  spec.batch_size = options.batch_size.value_or(config.options.batch_size);
  spec.key = RunKeys(config.options.seed).Evaluation();
  return {
      .resources = resources,
      .graph = examples.graph(),
      .device = DeviceSpan(devices.list).first(1),
      .spec = std::move(spec),
      .precision = config.options.precision,
      .host_bytes = scorer.Footprint() +
                    std::max(LabelSummary::PassingFootprint(examples),
                             TrainedNodes::Footprint(examples, resources.io, /*warm=*/true)),
      .scratch_bytes = scorer.ScratchBytes() + TrainedNodes::ScratchBytes(examples, /*warm=*/true)};
}

SplitScorer ScorerOfSplit(const Resources& resources, const RunConfig& config,
                          const Schema& trained, const Examples& examples, Split split) {
  return {resources,
          config,
          {config.label_kind, NamesOrNumbers(trained.labels, config.classes)},
          {examples.label_kind(),
           NamesOrNumbers(examples.ReadNames(resources).schema.labels, examples.classes())},
          examples.graph().folder(),
          split,
          examples.count(split)};
}

EvaluateReport EvaluateNodes(const Resources& resources, RunConfig& config,
                             const EvaluateOptions& options, const Devices& devices) {
  const Graph stored = OpenTrainedOn(resources, config, options.dataset, options.other_edges);
  CheckOtherNodes(config, stored, options);
  const HeldSchema trained = ReadRunSchema(resources, config.options.out);
  const SplitScorer scorer =
      ScorerOfSplit(resources, config, trained.schema, stored, options.split);
  const Graph dataset = AsTrained(resources, config, trained.schema, stored);
  const Model model = config.MakeModel();
  InferenceJob job = JobOfSplit(resources, config, options, devices, dataset, scorer);
  job.spec.hops = model.Hops(config.options.model.fanout);
  const SampledInference inference(std::move(job), model);
  const Parameters weights = ReadWeights(resources, config, model);
  const auto places = TrainedPlaces({resources, dataset}, config, options);
  return scorer.Score(inference, weights, {resources, dataset}, places.get());
}

void NoteLaterTraining(Monitor& monitor, const TypedRun& run, const TaskTable& task, Split split) {
  const Time until = run.encoders().trained_until;
  if (!task.info.timed || task.spans.at(static_cast<size_t>(split)).first >= until) return;
  monitor.Notice(fmt::format(
      "the run has trained on examples up to {}, which is after some of these, so the score may be "
      "better than that of a forecast",
      FormatTime(until, task.time_style)));
}

EvaluateReport EvaluateTyped(const Resources& resources, const RunConfig& config,
                             const EvaluateOptions& options, const Devices& devices) {
  const Graph graph = OpenTypedDataset(resources, config, options.dataset, options.other_edges);
  CheckOtherNodes(config, graph, options);
  const TaskTable& task = MatchingTask(config, graph);
  const Examples examples(graph, &task);
  const HeldSchema trained = ReadRunSchema(resources, config.options.out);
  const SplitScorer scorer =
      ScorerOfSplit(resources, config, trained.schema, examples, options.split);
  const TypedRun run = TypedRun::Open(resources, config, graph);
  NoteLaterTraining(resources.monitor, run, task, options.split);
  const TypedNetwork model(run, graph, task.set);
  InferenceJob job = JobOfSplit(resources, config, options, devices, examples, scorer);
  job.spec.typed = &model.sampling();
  if (!task.info.timed) job.spec.at = kEndOfTime;
  const SampledInference inference(std::move(job), model, /*shrinks=*/!options.batch_size);
  const Parameters weights = ReadWeights(resources, config, model);
  const auto places = TrainedPlaces({resources, examples}, config, options);
  return scorer.Score(inference, weights, {resources, examples}, places.get());
}

}  // namespace

EvaluateReport Evaluate(const Resources& resources, const Path& run, const EvaluateOptions& options,
                        const DeviceOpener& open_devices) {
  CheckRows(options);
  if (IsEmbedRun(resources.fs, run)) {
    Fail(ErrorKind::kUsage,
         "{}: is a run of `sluice embed`, which holds nothing out, so evaluate does not take it; "
         "train from its vectors with --init-from, and evaluate that run",
         run.string());
  }
  RunConfig config = ReadRunConfig(resources.fs, run);
  GiveLayer(options.experimental_layer, config.options);
  RefuseIf(!options.candidates.empty() && !config.links(), "--candidates is for a run on links");
  const Devices devices = open_devices(resources);
  EvaluateReport report;
  if (config.typed()) {
    report = EvaluateTyped(resources, config, options, devices);
  } else {
    report = config.links() ? EvaluateLinks(resources, config, options, devices)
                            : EvaluateNodes(resources, config, options, devices);
  }
  devices.Record(resources.memory, report.profile);
  return report;
}

}  // namespace sluice
