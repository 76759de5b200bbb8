#include "engine/infer/evaluate.h"

#include <algorithm>

#include "engine/infer/evaluate_links.h"
#include "engine/infer/open_run.h"
#include "engine/infer/predict_options.h"
#include "engine/infer/split_scorer.h"
#include "engine/run/trained_nodes.h"
#include "storage/base/fail.h"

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

EvaluateReport EvaluateNodes(const Resources& resources, RunConfig& config,
                             const EvaluateOptions& options, const Devices& devices) {
  const Graph stored = OpenTrainedOn(resources, config, options.dataset, options.other_edges);
  CheckOtherNodes(config, stored, options);
  const DatasetInfo& info = stored.info();
  const HeldSchema trained = ReadRunSchema(resources, config.options.out);
  const uint64_t examples = SplitSize(info, options.split);
  const SplitScorer scorer(
      resources, config, {config.label_kind, NamesOrNumbers(trained.schema.labels, config.classes)},
      {info.label_kind, NamesOrNumbers(ReadSchema(resources, stored).schema.labels, info.classes)},
      stored.folder(), options.split, examples);
  const Graph dataset = AsTrained(resources, config, trained.schema, stored);
  const Model model = config.MakeModel();
  const SampledInference inference(
      {.resources = resources,
       .graph = dataset,
       .device = DeviceSpan(devices.list).first(1),
       .spec = {.seeds = &dataset.split(options.split).file(),
                .seed_bytes = dataset.id_bytes(),
                .chosen = {0, examples},
                .batch_size = options.batch_size.value_or(config.options.batch_size),
                .labels = true,
                .hops = model.Hops(config.options.model.fanout),
                .key = RunKeys(config.options.seed).Evaluation()},
       .precision = config.options.precision,
       .host_bytes = scorer.Footprint() +
                     std::max(LabelSummary::PassingFootprint(dataset),
                              TrainedNodes::Footprint(dataset, resources.io, /*warm=*/true)),
       .scratch_bytes = scorer.ScratchBytes() + TrainedNodes::ScratchBytes(dataset, /*warm=*/true)},
      model);
  const Parameters weights = ReadWeights(resources, config, model);
  const auto places = TrainedPlaces({resources, dataset}, config, options);
  return scorer.Score(inference, weights, {resources, dataset}, places.get());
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
  const Devices devices = open_devices(resources);
  EvaluateReport report = config.links() ? EvaluateLinks(resources, config, options, devices)
                                         : EvaluateNodes(resources, config, options, devices);
  devices.Record(resources.memory, report.profile);
  return report;
}

}  // namespace sluice
