#include "engine/infer/open_run.h"

#include <algorithm>

#include "engine/kernels/portable/gather.h"
#include "engine/run/options.h"
#include "engine/run/typed_options.h"
#include "engine/table/vectors.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/import/adapt_features.h"

namespace sluice {
namespace {

// Makes the learned inputs features like any others, after those that the data set has.
Graph WithLearnedInputs(const Resources& resources, RunConfig& config, const Graph& dataset) {
  auto learned = OpenVectors(resources, config.options.out, kInputVectors);
  const uint32_t dim = config.learned_dim();
  const DatasetInfo& info = dataset.info();
  if (config.options.inputs == Inputs::kBoth) {
    resources.memory.Require(kVectorsBytes, "predicting");
    learned = ScratchVectors(resources, [&](BlockFileWriter& writer) {
      const auto features = StreamOf(resources.memory, dataset.features().file(), MiB(1));
      const auto vectors = StreamOf(resources.memory, *learned, MiB(1));
      std::vector<std::byte> row(dataset.features().row_bytes());
      for (NodeId node = 0; node < info.nodes; ++node) {
        features->Read(row);
        for (size_t c = 0; c < info.feature_dim; ++c)
          writer.AppendValue(portable::ElementOf(row.data(), info.feature_type, c));
        CopyBytes(*vectors, dim * sizeof(float), writer);
      }
    });
  }
  config.feature_dim += dim;
  config.options.inputs = Inputs::kFeatures;
  return dataset.WithNodeColumn(
      column::kFeatures, {ElementType::kF32, info.nodes, config.feature_dim, std::move(learned)});
}

void RequireLikeEdges(const RunConfig& config, const Graph& dataset) {
  const DatasetInfo& info = dataset.info();
  const Aggregation aggregation = config.MakeModel().aggregation(0);
  if (aggregation.weights && !info.weighted) {
    Fail(ErrorKind::kInput,
         "{}: has no edge weights, and the model was trained with some; import it with them, or "
         "pass --other-edges to count each as 1",
         dataset.folder().string());
  }
  if (aggregation.rule != Aggregation::Rule::kSelf && config.undirected && !info.undirected) {
    Fail(ErrorKind::kInput,
         "{}: was imported without --undirected, and the model's data set with it, so nodes would "
         "miss messages; import it with --undirected, or pass --other-edges",
         dataset.folder().string());
  }
}

}  // namespace

void CheckInference(const RunConfig& config, const std::vector<int>& fanout, bool embeddings) {
  const size_t layers = config.options.model.fanout.size();
  if (!fanout.empty() && fanout.size() != layers) {
    Fail(ErrorKind::kUsage, "--fanout lists {} hops, but the model has {} layers", fanout.size(),
         layers);
  }
  if (!fanout.empty()) CheckFanout(fanout);
  RefuseIf(embeddings && layers == 1 && !config.typed(),
           "embeddings are the last hidden layer, and this model has none");
}

Parameters ReadWeights(const Resources& resources, const RunConfig& config,
                       const TensorList& tensors) {
  resources.memory.Require(tensors.Footprint(), "the model");
  Parameters weights(resources.memory, tensors);
  if (!ReadModel(resources.fs, config.options.out, weights)) {
    resources.monitor.Notice("training has not finished: using its best weights so far");
  }
  return weights;
}

std::unique_ptr<BlockFile> OpenVectors(const Resources& resources, const Path& run,
                                       std::string_view kind) {
  const RunVectors vectors = ReadRunResults(resources.fs, run).vectors;
  const auto found = vectors.find(kind);
  if (found == vectors.end()) {
    Fail(ErrorKind::kInput, "{}: has no vectors yet; finish the run with --resume", run.string());
  }
  return found->second.Open(resources, run);
}

Graph OpenDataset(const Resources& resources, const Origin& origin, const Path& given,
                  Portion enough) {
  const bool named = !given.empty();
  if (!named && resources.fs.KindOf(origin.folder) == PathKind::kMissing) {
    Fail(ErrorKind::kInput, "{}: the run's data set is no longer there; name it with --dataset",
         origin.folder.string());
  }
  Graph dataset(resources, named ? given : origin.folder, enough);
  const std::string folder = dataset.folder().string();
  if (dataset.info().digest == origin.digest) return dataset;
  if (!origin.typed) RefuseTyped(dataset, "a run that was trained on a graph of one type");
  if (origin.typed && !dataset.typed()) {
    Fail(ErrorKind::kUsage,
         "{}: is a graph of one type, and the run was trained on a typed data set; name one that "
         "was imported with --schema",
         folder);
  }
  if (origin.tied) {
    Fail(
        ErrorKind::kInput,
        "{}: is not the data set whose nodes the run has vectors for; name that with --dataset, or "
        "train on this one with --init-from",
        folder);
  }
  if (!named) {
    Fail(ErrorKind::kInput, "{}: has changed since training; to use it, name it with --dataset",
         folder);
  }
  return dataset;
}

Graph OpenLinkDataset(const Resources& resources, const RunConfig& config, const Path& given) {
  const bool typed = config.has_link_view();
  Graph dataset =
      OpenDataset(resources, {config.dataset, config.dataset_digest, /*tied=*/!typed, typed}, given,
                  Portion::kGraph);
  if (!typed) return dataset;
  const TaskTable& task = FindAnyTask(dataset, config.options.target);
  if (!task.info.links || task.info.timed != config.in_time()) {
    Fail(ErrorKind::kInput,
         "{}: its task \"{}\" does not predict links {} times, as the run's does; name the "
         "run's data set, or a child of it",
         dataset.folder().string(), task.info.name, config.in_time() ? "with" : "without");
  }
  return dataset.ViewOfLinks(task);
}

Graph OpenTrainedOn(const Resources& resources, RunConfig& config, const Path& given,
                    bool other_edges) {
  const Graph dataset =
      OpenDataset(resources, {config.dataset, config.dataset_digest, config.learns()}, given,
                  config.options.inputs == Inputs::kLearned ? Portion::kGraph : Portion::kWhole);
  if (!other_edges) RequireLikeEdges(config, dataset);
  config.weighted &= dataset.info().weighted;
  return config.learns() ? WithLearnedInputs(resources, config, dataset) : dataset;
}

Graph AsTrained(const Resources& resources, const RunConfig& config, const Schema& trained,
                const Graph& dataset, bool only_check) {
  if (dataset.info().digest == config.dataset_digest) return dataset;
  return WithFeaturesAsTrained(resources, dataset, trained, config.feature_dim, only_check);
}

Graph OpenTypedDataset(const Resources& resources, const RunConfig& config, const Path& given,
                       bool other_edges) {
  RefuseIf(other_edges,
           "--other-edges is for a graph of one type; a typed data set must have every edge type "
           "that the model reads");
  return OpenDataset(resources, {config.dataset, config.dataset_digest, false, /*typed=*/true},
                     given, Portion::kWhole);
}

const TargetTask& TargetOf(const RunConfig& config) {
  if (config.target) return *config.target;
  Fail(ErrorKind::kUsage, "{}: was not trained on a typed data set", config.options.out.string());
}

const TaskTable& MatchingTask(const RunConfig& config, const Graph& graph) {
  const TaskInfo& trained = TargetOf(config).info;
  const auto name_of = [](const TaskTable& task) -> const std::string& { return task.info.name; };
  const auto task = std::ranges::find(graph.tasks(), trained.name, name_of);
  if (task == graph.tasks().end()) {
    Fail(ErrorKind::kInput,
         "{}: has no task \"{}\", so it has no splits for the run; give its schema that task, or "
         "use `sluice predict --nodes`",
         graph.folder().string(), trained.name);
  }
  const auto subject = [](const TaskInfo& info) {
    return fmt::format("{} {} times", info.type, info.timed ? "with" : "without");
  };
  if (task->info.links || subject(task->info) != subject(trained)) {
    Fail(ErrorKind::kInput,
         "{}: its task \"{}\" is about {}, and the run's about {}; import it with the run's task",
         graph.folder().string(), trained.name, subject(task->info), subject(trained));
  }
  return *task;
}

}  // namespace sluice
