#include "engine/infer/predict.h"

#include <algorithm>
#include <memory>

#include "engine/infer/layerwise.h"
#include "engine/infer/output.h"
#include "engine/nn/forward.h"
#include "engine/pipeline/loader.h"
#include "engine/pipeline/row_pass.h"
#include "engine/train/run_folder.h"
#include "storage/base/fail.h"
#include "storage/import/adapt_features.h"
#include "storage/import/node_list.h"

namespace sluice {
namespace {

// What both ways of predicting start from.
struct Prediction {
  Parameters ReadWeights() const {
    Parameters weights(resources.memory, config.shape());
    if (!ReadModel(resources.fs, config.options.out, weights)) {
      resources.monitor.Notice("training has not finished: using its best weights so far");
    }
    return weights;
  }

  uint64_t FixedBytes() const {
    return config.shape().Footprint() + OutputWriter::Footprint(output, resources.io);
  }

  const Resources& resources;
  const PredictOptions& options;
  const RunConfig& config;
  const StoredDataset& dataset;
  OutputSpec output;
};

bool ChoosesNodes(const PredictOptions& options) { return options.split || !options.nodes.empty(); }

void CheckOptions(const PredictOptions& options, const ModelShape& shape) {
  if (options.split && !options.nodes.empty()) {
    Fail(ErrorKind::kUsage, "--split and --nodes both choose the nodes; give one of them");
  }
  if (!ChoosesNodes(options) && (!options.fanout.empty() || options.batch_size)) {
    Fail(ErrorKind::kUsage,
         "--fanout and --batch-size go with --split or --nodes; all nodes use full neighbourhoods");
  }
  if (!options.fanout.empty() && options.fanout.size() != shape.layers) {
    Fail(ErrorKind::kUsage, "--fanout lists {} hops, but the model has {} layers",
         options.fanout.size(), shape.layers);
  }
  if (options.embeddings && shape.layers == 1) {
    Fail(ErrorKind::kUsage, "embeddings are the last hidden layer, and this model has none");
  }
}

Path DatasetOf(FileSystem& fs, const RunConfig& config, const PredictOptions& options) {
  if (!options.dataset.empty()) return options.dataset;
  if (fs.KindOf(config.dataset) == PathKind::kMissing) {
    Fail(ErrorKind::kInput, "{}: the run's data set is no longer there; name it with --dataset",
         config.dataset.string());
  }
  return config.dataset;
}

void CheckDataset(const StoredDataset& dataset, const RunConfig& config, bool named) {
  const std::string folder = dataset.folder().string();
  if (!named && dataset.info().digest != config.dataset_digest) {
    Fail(ErrorKind::kInput, "{}: has changed since training; to use it, name it with --dataset",
         folder);
  }
}

PredictReport PredictAll(Prediction& job) {
  job.output.file.rows = job.dataset.info().nodes;
  job.output.file.ids_are_rows = job.dataset.info().id_kind == IdKind::kRow &&
                                 job.dataset.manifest().first_id == 0 &&
                                 job.dataset.info().parts == 0;
  const ModelShape shape = job.config.shape();
  const LayerwiseInference inference(job.resources, job.dataset, shape,
                                     shape.layers - (job.options.embeddings ? 1 : 0),
                                     job.FixedBytes());
  PredictReport report{.nodes = job.output.file.rows, .plan = inference.plan()};
  if (job.options.dry_run) return report;
  const Parameters weights = job.ReadWeights();
  OutputWriter output(job.resources, job.output);
  report.profile = inference.Run(weights, job.config.options.precision, output);
  output.Commit();
  return report;
}

PredictReport PredictChosen(Prediction& job) {
  const Resources& resources = job.resources;
  const PredictOptions& options = job.options;
  const TrainOptions& trained = job.config.options;
  BatchSpec spec{.batch_size = options.batch_size.value_or(trained.batch_size),
                 .fanout = options.fanout.empty() ? trained.model.fanout : options.fanout,
                 .key = RunKeys(options.seed.value_or(trained.seed)).Evaluation()};
  CheckFanout(spec.fanout);
  CheckBatchSize(spec.batch_size);
  std::unique_ptr<BlockFile> listed;
  if (options.split) {
    if (SplitSize(job.dataset.info(), *options.split) == 0) {
      Fail(ErrorKind::kInput, "{}: has no {} nodes; list the nodes with --nodes",
           job.dataset.folder().string(), Name(*options.split));
    }
    spec.seeds = &job.dataset.file(Name(*options.split));
    spec.seed_bytes = job.dataset.manifest().id_bytes;
  } else {
    listed = ReadNodeList(resources, job.dataset, options.nodes, options.read_nodes);
    if (listed->bytes() == 0) Fail(ErrorKind::kInput, "{}: lists no nodes", options.nodes.string());
    spec.seeds = listed.get();
    spec.seed_bytes = sizeof(NodeId);
  }
  job.output.file.rows = spec.nodes();

  const auto hops = BoundHops(job.dataset.manifest(),
                              std::min<uint64_t>(spec.batch_size, spec.nodes()), spec.fanout);
  const uint64_t layer_bytes =
      LayersFootprint(job.config.shape(), hops, resources.pool.threads(), Passes::kForward);
  const LoaderPlan plan = PlanLoader(resources, job.dataset,
                                     {.hops = hops,
                                      .precision = trained.precision,
                                      .batches = spec.batches(),
                                      .compute_bytes = layer_bytes + job.FixedBytes(),
                                      .seed_file_bytes = spec.seeds->bytes(),
                                      .batch_size = spec.batch_size});
  PredictReport report{.nodes = spec.nodes(), .plan = plan.summary};
  if (options.dry_run) return report;

  const Parameters weights = job.ReadWeights();
  OutputWriter output(resources, job.output);
  const Compute compute{resources.pool, resources.memory, trained.precision};
  Loader loader(resources, job.dataset, plan);
  resources.monitor.Report({"predicting", "batches", 0, spec.batches()});
  loader.Run(spec, 0, report.profile, [&](const Batch& batch) {
    const BatchOutput values = (options.embeddings ? Embeddings : Logits)(compute, weights, batch);
    const SampledBatch& sample = batch.sample;
    output.Write(sample.seeds.size(), [&](size_t i) {
      return OutputWriter::Row{sample.seeds[i], values.Row(sample.seed_rows[i])};
    });
    resources.monitor.Report({"predicting", "batches", sample.index + 1, spec.batches()});
  });
  output.Commit();
  RecordStorage(loader.scanner(), report.profile);
  return report;
}

}  // namespace

PredictReport Predict(const Resources& resources, const Path& run, const PredictOptions& options) {
  const RunConfig config = ReadRunConfig(resources.fs, run);
  const ModelShape shape = config.shape();
  CheckOptions(options, shape);
  const ResultSpec result{.path = options.out,
                          .dim = options.embeddings ? shape.hidden : 0,
                          .raw_text = options.raw_text};
  ResultFile::Check(resources.fs, result, options.force);
  StoredDataset dataset(resources, DatasetOf(resources.fs, config, options));
  CheckDataset(dataset, config, /*named=*/!options.dataset.empty());
  const RunSchema trained = ReadRunSchema(resources, run);
  if (dataset.info().digest != config.dataset_digest) {
    AdaptFeatures(resources, trained.schema, config.feature_dim, dataset, options.dry_run);
  }
  Prediction job{resources, options, config, dataset,
                 OutputSpec(result, dataset, trained.schema,
                            options.embeddings ? shape.hidden : shape.classes)};
  return ChoosesNodes(options) ? PredictChosen(job) : PredictAll(job);
}

}  // namespace sluice
