#include "engine/infer/predict.h"

#include <algorithm>
#include <memory>

#include "engine/embed/embed_run.h"
#include "engine/infer/from_vectors.h"
#include "engine/infer/layerwise.h"
#include "engine/infer/open_run.h"
#include "engine/infer/output.h"
#include "engine/infer/predict_events.h"
#include "engine/infer/predict_options.h"
#include "engine/infer/predict_typed.h"
#include "engine/infer/sampled_inference.h"
#include "storage/base/fail.h"
#include "storage/ids/ordinals.h"
#include "storage/import/node_list.h"
#include "storage/open/open_results.h"

namespace sluice {
namespace {

// What both ways of predicting start from.
struct Job {
  Parameters ReadWeights() const { return sluice::ReadWeights(resources, config, model); }

  uint64_t FixedBytes() const {
    return model.tensors().Footprint() + OutputWriter::Footprint(output, resources.io);
  }

  const Resources& resources;
  const PredictOptions& options;
  const RunConfig& config;
  const Graph& dataset;
  const Model& model;
  DeviceSpan device;  // The one device that predicts.
  OutputSpec output;
};

bool ChoosesNodes(const PredictOptions& options) { return options.split || !options.nodes.empty(); }

void CheckOptions(const PredictOptions& options, const RunConfig& config) {
  const bool labels_pairs = config.target && !config.target->info.pairs_of.empty();
  RefuseIf(labels_pairs && options.top > 0,
           "--top is for a run on links, and this one labels edges; list the edges with --pairs");
  RefuseIf((!options.pairs.empty() && !labels_pairs) || options.top > 0,
           "--pairs and --top go with a run of `sluice embed` or of `sluice train --task link`, "
           "and this one labels nodes; list those with --nodes");
  if (options.scores && options.embeddings) {
    Fail(ErrorKind::kUsage, "--scores and --embeddings are different outputs; give one of them");
  }
}

void CheckSampling(const PredictOptions& options) {
  if (!ChoosesNodes(options) && (!options.fanout.empty() || options.batch_size)) {
    Fail(ErrorKind::kUsage,
         "--fanout and --batch-size go with --split or --nodes; all nodes use full neighbourhoods");
  }
}

void RefuseTypedFlags(const PredictOptions& options) {
  RefuseIf(!options.at.empty() || !options.type.empty() || !options.time_column.empty(),
           "--at, --time-column and --type are for a run on a data set that was imported with "
           "--schema");
}

// What a LinkModel needs, apart from its vectors.
struct Decoding {
  LinkShape shape;
  std::span<const float> relations;
  bool cosine = false;
  const RunConfig* parent = nullptr;  // The run, if the data set is a child of its own.
};

PredictReport PredictFromRun(const Resources& resources, const Path& run,
                             const PredictOptions& options, const Graph& dataset, Decoding decoding,
                             const DeviceOpener& open_devices) {
  decoding.shape.undirected = dataset.info().undirected;
  const auto vectors = OpenVectors(resources, run, kOutputVectors);
  const HeldSchema trained = ReadRunSchema(resources, run);
  const Devices devices = open_devices(resources);
  std::optional<ChildEncoder> encoder;
  if (decoding.parent != nullptr)
    encoder.emplace(resources, *decoding.parent, dataset, options.split, devices.first());
  PredictReport report =
      PredictFromVectors({resources,
                          options,
                          dataset,
                          trained.schema,
                          {*vectors, decoding.shape, decoding.relations, decoding.cosine},
                          devices.first(),
                          encoder ? &*encoder : nullptr});
  devices.Record(resources.memory, report.profile);
  return report;
}

PredictReport PredictEmbedded(const Resources& resources, const Path& run,
                              const PredictOptions& options, const DeviceOpener& open_devices) {
  const EmbedConfig config = ReadConfig<EmbedConfig>(resources.fs, run);
  const LinkShape shape{.dim = config.options.dim};
  RefuseTypedFlags(options);
  CheckVectorOptions(options);
  const Graph dataset = OpenDataset(resources, {config.dataset, config.dataset_digest, true},
                                    options.dataset, Portion::kGraph);
  return PredictFromRun(resources, run, options, dataset, {.shape = shape, .cosine = true},
                        open_devices);
}

PredictReport PredictLinks(const Resources& resources, const RunConfig& config,
                           const PredictOptions& options, const DeviceOpener& open_devices) {
  const Model model = config.MakeModel();
  const Parameters weights = ReadWeights(resources, config, model);
  if (!config.has_link_view()) RefuseTypedFlags(options);
  RefuseIf(!options.at.empty() || !options.time_column.empty(),
           "the run's task has no times, so it takes no --at or --time-column");
  CheckVectorOptions(options);
  const Graph dataset = OpenLinkDataset(resources, config, options.dataset);
  const bool own = dataset.info().digest == config.dataset_digest;
  return PredictFromRun(resources, config.options.out, options, dataset,
                        {.shape = model.link(),
                         .relations = RelationsOf(model, weights),
                         .parent = own ? nullptr : &config},
                        open_devices);
}

PredictReport PredictAll(Job& job) {
  job.output.file.rows = job.dataset.info().nodes;
  job.output.file.ids_are_rows = job.dataset.info().id_kind == IdKind::kRow &&
                                 job.dataset.ids().first == 0 && !HasRanks(job.dataset);
  const LayerwiseInference inference(
      job.resources, job.dataset, *job.device.front(), job.model, job.config.options.precision,
      job.model.layers() - (job.options.embeddings ? 1 : 0), job.FixedBytes());
  PredictReport report{.nodes = job.output.file.rows, .plan = inference.plan()};
  if (job.options.dry_run) return report;
  const Parameters weights = job.ReadWeights();
  OutputWriter output(job.resources, job.output);
  report.profile = inference.Run(weights, output);
  output.Commit();
  return report;
}

PredictReport PredictChosen(Job& job) {
  const Resources& resources = job.resources;
  const PredictOptions& options = job.options;
  const TrainOptions& trained = job.config.options;
  const std::vector<int>& fanout = options.fanout.empty() ? trained.model.fanout : options.fanout;
  BatchSpec spec{.batch_size = options.batch_size.value_or(trained.batch_size),
                 .hops = job.model.Hops(fanout),
                 .key = RunKeys(options.seed.value_or(trained.seed)).Evaluation()};
  std::unique_ptr<BlockFile> listed;
  if (options.split) {
    if (SplitSize(job.dataset.info(), *options.split) == 0) {
      Fail(ErrorKind::kInput, "{}: has no {} nodes; list the nodes with --nodes",
           job.dataset.folder().string(), Name(*options.split));
    }
    spec.seeds = &job.dataset.split(*options.split).file();
    spec.seed_bytes = job.dataset.id_bytes();
  } else {
    listed = ReadNodeList(resources, job.dataset, options.nodes, options.read_nodes);
    if (listed->bytes() == 0) Fail(ErrorKind::kInput, "{}: lists no nodes", options.nodes.string());
    spec.seeds = listed.get();
    spec.seed_bytes = sizeof(NodeId);
  }
  const uint64_t nodes = job.output.file.rows = spec.seeds->bytes() / spec.seed_bytes;
  spec.chosen = {0, nodes};

  const Output wanted = options.embeddings ? Output::kEmbeddings : Output::kLogits;
  const SampledInference inference({resources, job.dataset, job.device, spec, trained.precision,
                                    wanted, OutputWriter::Footprint(job.output, resources.io)},
                                   job.model);
  PredictReport report{.nodes = nodes, .plan = inference.plan()};
  if (!options.dry_run)
    report.profile = WriteOutputs(resources, inference, job.ReadWeights(), job.output);
  return report;
}

}  // namespace

PredictReport Predict(const Resources& resources, const Path& run, const PredictOptions& options,
                      const DeviceOpener& open_devices) {
  CheckRows(options);
  RefuseIf(options.split && !options.nodes.empty(),
           "--split and --nodes both choose the nodes; give one of them");
  if (IsEmbedRun(resources.fs, run)) return PredictEmbedded(resources, run, options, open_devices);
  RunConfig config = ReadRunConfig(resources.fs, run);
  GiveLayer(options.experimental_layer, config.options);
  if (config.in_time()) return PredictEvents(resources, config, options);
  if (config.links()) return PredictLinks(resources, config, options, open_devices);
  CheckOptions(options, config);
  CheckInference(config, options.fanout, options.embeddings);
  if (config.typed()) return PredictTyped(resources, config, options, open_devices);
  RefuseTypedFlags(options);
  CheckSampling(options);
  const Graph stored = OpenTrainedOn(resources, config, options.dataset, options.other_edges);
  const Model model = config.MakeModel();
  const HeldSchema trained = ReadRunSchema(resources, run);
  OutputSpec output({.path = options.out, .raw_text = options.raw_text}, stored.nodes(),
                    trained.schema, OutputKindOf(options, config.label_kind),
                    model.width(options.embeddings ? Output::kEmbeddings : Output::kLogits),
                    ReadRunResults(resources.fs, run).rare_class);
  CheckResultFile(resources.fs, output.file, options.force);
  const Graph dataset = AsTrained(resources, config, trained.schema, stored, options.dry_run);
  const Devices devices = open_devices(resources);
  Job job{resources,        options, config, dataset, model, DeviceSpan(devices.list).first(1),
          std::move(output)};
  PredictReport report = ChoosesNodes(options) ? PredictChosen(job) : PredictAll(job);
  devices.Record(resources.memory, report.profile);
  return report;
}

}  // namespace sluice
