#include "engine/train/typed_start.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/node/label_scale.h"
#include "engine/run/agreement.h"
#include "engine/run/own_times.h"
#include "engine/run/train_run.h"
#include "engine/run/typed_options.h"
#include "engine/train/warm_columns.h"

namespace sluice {
namespace {

const TimeSpan& SpanOf(const TaskTable& task, Split split) {
  return task.spans.at(static_cast<size_t>(split));
}

Time LastTrainingTime(const TaskTable& task) {
  return task.info.timed ? SpanOf(task, Split::kTrain).last : kEndOfTime;
}

RunEncoders FitEncoders(const Resources& resources, const Graph& graph, const RunConfig& config) {
  const TrainOptions& options = config.options;
  const TaskTable& task = FindTask(graph, options.target);
  const TypedSampling sampling = TypedSampling::Of(graph, task.set, options.model);
  return {Encoders::Fit(resources, graph, sampling, LastTrainingTime(task), options.learned_types)};
}

// Throws kUsage unless the weights of the run `parent` fit the model of `config`, classes aside.
void CheckSameModel(const RunConfig& parent, const RunConfig& config) {
  const std::string run = parent.options.out.string();
  if (!parent.target || !config.target) {
    Fail(ErrorKind::kUsage, "{}: was not trained on a typed data set; drop --init-from", run);
  }
  const TaskInfo& before = parent.target->info;
  const TaskInfo& now = config.target->info;
  if (before.type != now.type || before.timed != now.timed) {
    const auto subject = [](const TaskInfo& task) {
      return fmt::format("{} {} times", task.type, task.timed ? "with" : "without");
    };
    Fail(ErrorKind::kUsage, "{}: labels {}, and the task \"{}\" labels {}; drop --init-from", run,
         subject(before), now.name, subject(now));
  }
  if (const size_t hops = parent.options.model.fanout.size();
      hops != config.options.model.fanout.size()) {
    Fail(ErrorKind::kUsage, "{}: has {} layers; give --fanout as many hops, or drop --init-from",
         run, hops);
  }
  const Json saved = ToJson(parent).at("recipe");
  const Json wanted = ToJson(config).at("recipe");
  for (std::string key :
       {"model", "hidden", "heads", "layer_norm", "residual", "bases", "learned_types", "dim"}) {
    const std::string was = saved.at(key).dump();
    const std::string is = wanted.at(key).dump();
    if (was == is) continue;
    std::ranges::replace(key, '_', '-');
    Fail(ErrorKind::kUsage,
         "{}: was trained with --{} {}, not {}; give the same, or drop --init-from", run, key, was,
         is);
  }
}

// The parent's model has weights for just the edge types that each of its hops drew.
void CheckSameEdgeTypes(const Resources& resources, const Graph& graph, const RunConfig& config,
                        const Encoders& encoders) {
  const std::string run = config.options.init_from.string();
  const ModelOptions& options = config.options.model;
  const NodeSetId seeds = encoders.SeedsIn(graph);
  const TypedSampling all = TypedSampling::Of(graph, seeds, options);
  const TypedSampling drawn =
      TypedSampling::Of(graph, seeds, encoders.SamplingOptions(graph, options));
  std::vector<std::string_view> unread;
  for (EdgeSetId set = 0; set < graph.edge_sets().size(); ++set) {
    const std::string& name = graph.edges(set).name;
    const auto known = std::ranges::find(encoders.edges, name, &EdgeEncoder::name);
    const auto draws = [&](const std::vector<int>& hop) { return hop[set] != 0; };
    if (known == encoders.edges.end()) {
      if (std::ranges::any_of(all.fanouts, draws)) unread.emplace_back(name);
    } else if (!std::ranges::equal(drawn.fanouts, known->hops, {}, draws)) {
      Fail(ErrorKind::kUsage,
           "{}: drew \"{}\" in other hops; give the --fanout-of that it had, or drop --init-from",
           run, name);
    }
  }
  if (unread.empty()) return;
  resources.monitor.Notice(
      fmt::format("{} has no weights for {}, so those edges are not read; train anew to use them",
                  run, fmt::join(unread, ", ")));
}

RunEncoders InheritEncoders(const Resources& resources, const Graph& graph,
                            const RunConfig& config) {
  const Path& run = config.options.init_from;
  CheckSameModel(ReadRunConfig(resources.fs, run), config);
  RunEncoders inherited = RunEncoders::Read(resources.fs, run);
  Bind(inherited.encoders, graph);
  CheckSameEdgeTypes(resources, graph, config, inherited.encoders);
  inherited.CheckLearnedNodes(resources, graph, run);
  return inherited;
}

// No sample holds the future, but weights that were trained on later examples do.
void NoteTrainingOnTheFuture(Monitor& monitor, const TaskTable& task, Time trained_until) {
  const Time held_out =
      std::min(SpanOf(task, Split::kValid).first, SpanOf(task, Split::kTest).first);
  if (!task.info.timed || trained_until <= held_out) return;
  const bool own = LastTrainingTime(task) > held_out;
  monitor.Notice(fmt::format(
      "{} later than some that are held out, so the scores may be better than those of a "
      "forecast; {}",
      own ? "there are training examples" : "the run of --init-from trained on examples",
      own ? "split the task with valid_from and test_from" : "hold out later examples"));
}

RunEncoders EncodersOfJob(const Resources& resources, const Graph& graph, const RunConfig& config,
                          bool resumes) {
  if (resumes) {
    const Path& run = config.options.out;
    CheckSameRun(run, ToJson(ReadRunConfig(resources.fs, run)), ToJson(config));
    return RunEncoders::Read(resources.fs, run);
  }
  RunEncoders encoders = (config.warm() ? InheritEncoders : FitEncoders)(resources, graph, config);
  encoders.AdoptLearnedNodes(resources, graph);
  const TaskTable& task = FindTask(graph, config.options.target);
  encoders.trained_until = std::max(encoders.trained_until, LastTrainingTime(task));
  encoders.own_times = LabelsAtOwnTimes(resources.memory, graph, task);
  NoteTrainingOnTheFuture(resources.monitor, task, encoders.trained_until);
  return encoders;
}

std::span<float> ValuesOf(const Parameters& weights, const TensorSpec& tensor) {
  return weights.values().subspan(tensor.floats.begin, tensor.floats.size());
}

}  // namespace

TypedRun StartTypedRun(const Resources& resources, const Graph& graph, const RunConfig& config,
                       bool resumes, Channel& ranks) {
  TypedModel::Check(config.options.model);
  RunEncoders encoders;
  // A budget with no room to fit them is refused by the plan, which needs them to give its figure.
  BufferManager own(RunEncoders::StartFootprint(graph, resources.io));
  BufferManager& memory = resources.memory.available() < own.limit() ? own : resources.memory;
  if (ranks.rank() == 0) {
    encoders = EncodersOfJob(
        {resources.fs, memory, resources.pool, resources.scratch, resources.monitor, resources.io},
        graph, config, resumes);
  }
  if (ranks.size() > 1)
    encoders = RunEncoders::FromJson(FromRankZero(ranks, encoders.ToJson()), kRankZero);
  return {config, graph, std::move(encoders)};
}

void WarmTypedWeights(const TrainingJob& job, const LabelScale& scale, const Parameters& weights) {
  const Resources& resources = job.resources;
  const Path& run = job.options().init_from;
  const RunConfig parent = ReadRunConfig(resources.fs, run);
  const Parameters old(resources.memory,
                       TypedTensors(parent, RunEncoders::Read(resources.fs, run).encoders));
  ReadModel(resources.fs, run, old);
  const ColumnMatch classes =
      MatchOutputs({parent, ReadRunSchema(resources, run).schema},
                   {job.config, job.examples().ReadNames(resources).schema});
  const Head head = job.network().head();
  ToUserUnits(job.network(), scale, weights);  // As a saved model is.
  for (TensorId id = 0; id < std::ssize(weights.tensors()); ++id) {
    const std::span<const float> from = ValuesOf(old, old.tensors().at(id));
    const std::span<float> to = ValuesOf(weights, weights.tensors()[id]);
    if (id != head.bias && std::ranges::count(head.weights, id) == 0) {
      // Only learned inputs grow. New nodes start from the zeros that the parent gives them.
      std::ranges::fill(std::ranges::copy(from, to.begin()).out, to.end(), 0.0F);
      continue;
    }
    const size_t width = to.size() / classes.sources.size();
    for (size_t row = 0; row < classes.sources.size(); ++row) {
      if (const size_t source = classes.sources[row].index; source != ColumnMatch::kNone)
        std::ranges::copy(from.subspan(source * width, width), &to[row * width]);
    }
  }
  FromUserUnits(job.network(), scale, weights);
  resources.monitor.Notice(
      fmt::format("the encoders and the weights start from {}; {} of {} labels", run.string(),
                  classes.found(), classes.sources.size()));
}

}  // namespace sluice
