// `--strategy push-pull`. Each rank cuts its own columns of the features and its own hash buckets
// of the adjacency from the data set, once, into scratch space, and then reads only those.
#include <algorithm>
#include <array>
#include <optional>

#include "engine/pipeline/scratch_plan.h"
#include "engine/pipeline/window_loop.h"
#include "engine/rows/column_slices.h"
#include "engine/sample/norms.h"
#include "engine/sample/push_sampler.h"
#include "engine/sample/rank_adjacency.h"
#include "engine/train/push_pull_step.h"
#include "engine/train/training_strategy.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

// With the columns in memory, a window only shares the round trips of sampling.
constexpr uint64_t kResidentWindowSteps = 4;

class PushPull final : public TrainingStrategy {
 public:
  explicit PushPull(const TrainingJob& job)
      : job_(job),
        channel_(job.ranks.all()),
        split_(job.model(), channel_.rank(), channel_.size()) {
    const DatasetInfo& info = job.dataset.info();
    if (std::cmp_less(info.feature_dim, channel_.size())) {
      Fail(ErrorKind::kUsage, "--strategy push-pull has {} feature columns for {} ranks; use fewer",
           info.feature_dim, channel_.size());
    }
    MakePlan();
  }

  Plan plan() const override { return plan_.summary; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    Learner& learner = Start();
    learner.SetWeights(state.weights);
    learner.SetOptimiser(state.optimiser);
    const RunKeys keys(job_.options().seed);
    const size_t epoch = state.progress.epochs.size();
    const BatchSpec spec = job_.SharedSpec(Split::kTrain, keys.Batches(epoch));
    PartialEpoch partial = state.progress.partial;
    hooks.report(partial.batches, spec.steps());
    Stopwatch watch;
    const auto count = [&](const StepLoss& loss) {
      partial.Add(loss.weight, loss.sum, watch.Lap());
      hooks.report(partial.batches, spec.steps());
    };
    WithStream(spec, partial.batches, profile, [&](Loader::Stream& stream) {
      while (partial.batches < spec.steps()) {
        RunRound(stream, learner, std::min(kPushPullRoundSteps, spec.steps() - partial.batches),
                 keys, epoch, profile, count);
        Collect(learner, state);
        state.progress.partial = partial;
        if (hooks.checkpoint_due()) hooks.checkpoint();
      }
    });
  }

  void Infer(Split split, const Parameters& weights, const OutputVisitor& visit) override {
    Learner& learner = Start();
    learner.SetWeights(weights);
    Profile unused;
    const BatchSpec spec = job_.SharedSpec(split, RunKeys(job_.options().seed).Evaluation());
    WithStream(spec, 0, unused, [&](Loader::Stream& stream) {
      while (std::unique_ptr<Loader::Group> group = stream.Next()) {
        PushPullStep step(job_, split_, learner, std::move(group), /*trains=*/false);
        const Array<float> outputs = step.Outputs();
        GatherToRoot(job_, step.own(), outputs.span(), visit);
      }
    });
  }

  void Record(Profile& profile) const override {
    if (loader_) loader_->Record(profile);
  }

 private:
  uint64_t ColumnBytes() const {
    const DatasetInfo& info = job_.dataset.info();
    return info.nodes * split_.columns.size() * ElementBytes(info.feature_type);
  }

  // The graph to sample, with only this rank's columns of the features.
  Graph CutOwnColumns() const {
    const Resources& resources = job_.resources;
    const Column& all = job_.dataset.features();
    if (channel_.size() == 1) return *job_.graph;
    const auto report = [&](uint64_t rows) {
      resources.monitor.Report({"cutting columns", "rows", rows, all.rows});
    };
    return job_.graph->WithNodeColumn(
        column::kFeatures,
        CutSlices(resources, all, {&split_.columns, 1}, all.float_type(),
                  std::max(StreamBufferBytes(resources.memory) / 4, kLeastStreamBuffer), report)
            .front());
  }

  uint64_t AdjacencyBytes(uint32_t buckets) const {
    return HashedAdjacency::Bytes(job_.dataset, job_.model().aggregation(0).weights,
                                  channel_.size(), buckets);
  }

  // Spare memory keeps this rank's columns first, and then the adjacency of the ranks after it.
  void MakePlan() {
    const Resources& resources = job_.resources;
    const DatasetInfo& info = job_.dataset.info();
    const ClusterOptions& cluster = job_.options().cluster;
    const Column& all = job_.dataset.features();
    const Graph planned = job_.dataset.WithNodeColumn(
        column::kFeatures, {all.type, all.rows, static_cast<uint32_t>(split_.columns.size())});
    SampledJob sampled = job_.DescribeShared();
    sampled.input.dim = split_.columns.size();
    sampled.batches *= channel_.size();
    sampled.together = channel_.size();
    sampled.held = job_.options().staleness + 1;
    sampled.extra_bytes = PushSampler::ExtraBytes(sampled.hops, LabelBytes(info));
    const PushPullStep::Footprint steps(job_, split_, sampled.hops, sampled.held);
    const uint64_t parameters = job_.model().tensors().Footprint();
    in_mpi_ = steps.in_mpi;
    sampled.host_bytes += steps.host + (3 * parameters);
    sampled.device_bytes = steps.device + (Learner::kParameterSets * parameters);

    const uint64_t least = LeastMemory(resources, planned, job_.devices.list, sampled).host;
    resources.memory.Require(
        least, "one step",
        SmallerBatches(sampled.batch_size) + (sampled.held > 1 ? " or --staleness" : ""));
    const uint64_t spare = resources.memory.available() - least;
    const uint64_t for_adjacency = (spare - (spare >= ColumnBytes() ? ColumnBytes() : spare)) / 2;
    const uint64_t more = std::min(cluster.cache.value_or(UINT64_MAX) / AdjacencyBytes(1),
                                   std::max<uint64_t>(for_adjacency / AdjacencyBytes(1), 1) - 1);
    buckets_ = channel_.Least(std::min<uint64_t>(1 + more, channel_.size()));
    sampled.topology_bytes = AdjacencyBytes(buckets_) +
                             NormsBytes(info, job_.model().aggregation(0)) +
                             (info.nodes * LabelBytes(info));
    plan_ = PlanLoader(resources, planned, job_.devices.list, sampled);
    plan_.window.overlaps = cluster.overlap || sampled.held > 1;
    PlanWindows(planned, sampled);
  }

  // The ranks sample together, so all have windows of one size, and one read plan.
  void PlanWindows(const Graph& planned, SampledJob sampled) {
    WindowPlan& window = plan_.window;
    Plan& summary = plan_.summary;
    // A window is made while the steps before it are still held.
    const uint64_t room = (window.capacity() / window.group) - (sampled.held - 1);
    const uint64_t asked = job_.options().cluster.group;
    const uint64_t usual =
        window.passes ? window.most_batches / window.group : kResidentWindowSteps;
    const uint64_t steps =
        channel_.Least(std::clamp<uint64_t>(room / 2, 1, asked > 0 ? asked : usual));
    window.fixed = true;
    summary.window_batches = window.most_batches = steps * window.group;
    if (summary.passes > 0) summary.passes = CeilDiv(sampled.batches, window.most_batches);

    const uint64_t cut = (channel_.size() > 1 ? BlockFile::BytesOnDisk(ColumnBytes()) : 0) +
                         (HashesAdjacency() ? BlockFile::BytesOnDisk(AdjacencyBytes(buckets_)) : 0);
    // Scratch files have rounds of their own size, which always overlap.
    sampled.read_plan = job_.options().read_plan;
    if (sampled.read_plan == ReadPlan::kAuto && (asked > 0 || !window.overlaps))
      sampled.read_plan = ReadPlan::kPasses;
    sampled.scratch_bytes =
        RoomToPack(job_.resources, job_.scratch_bytes + cut, job_.ranks.host().size());
    ConsiderScratch(job_.resources, planned, sampled, job_.dataset.features().file(), channel_,
                    plan_);
    if (!plan_.scratch.packing && !plan_.scratch.slicing)
      window.bytes =
          (std::min(room, 2 * steps) + sampled.held - 1) * window.group * window.batch_bytes;

    // The user is shown steps, each of which has a batch from every rank.
    summary.batches = CeilDiv(job_.dataset.info().train, job_.options().batch_size);
    for (uint64_t* count : {&summary.window_batches, &summary.packed_batches})
      *count = std::min(CeilDiv(*count, window.group), summary.batches);
    summary.scratch_bytes += cut;
  }

  bool HashesAdjacency() const {
    return std::cmp_less(buckets_, channel_.size()) && job_.dataset.info().edges > 0;
  }

  Learner& Start() {
    if (learner_) return *learner_;
    const Resources& resources = job_.resources;
    columns_ = std::make_unique<Graph>(CutOwnColumns());
    if (HashesAdjacency()) {
      hashed_.emplace(resources, job_.dataset, job_.model().aggregation(0).weights, channel_.size(),
                      channel_.rank(), buckets_);
    }
    mpi_claim_ = resources.memory.Reserve(in_mpi_, "MPI");
    loader_ = std::make_unique<Loader>(resources, *columns_, job_.devices.list, plan_);
    return learner_.emplace(job_.devices.first(), job_.model(), job_.options().precision);
  }

  template <typename Use>
  void WithStream(const BatchSpec& spec, uint64_t first_step, Profile& profile, const Use& use) {
    const auto source = [&](const BatchSink& sink) {
      Channel& ranks = job_.ranks.channel(Ranks::Purpose::kLoading);
      ranks.StopOn(sink.stop);
      RowContext context = loader_->ContextFor(spec, sink);
      context.least = [&](uint64_t value) { return ranks.Least(value); };
      const auto adjacency =
          hashed_ ? std::make_unique<RankAdjacency>(context.scanner, *columns_, *hashed_, ranks)
                  : nullptr;
      PushSampler sampler(*columns_, context.scanner, spec, adjacency.get(), ranks,
                          plan_.window.batch_bytes);
      const uint64_t end = spec.BatchesOf({0, spec.shares});
      const Range indices{std::min(first_step * spec.shares, end), end};
      WindowLoop(sampler, indices, *loader_->OpenRows(context, indices.size()), context.scanner,
                 sink.profile)
          .Run();
    };
    Loader::Stream stream(*loader_, source, profile);
    use(stream);
  }

  // With staleness, a step's Push falls between the Finish and the Pull of earlier ones, which
  // hides the two large transfers. More of it gives those longer, and then hides the all-reduce
  // too.
  template <typename Count>
  void RunRound(Loader::Stream& stream, Learner& learner, uint64_t steps, const RunKeys& keys,
                uint64_t epoch, Profile& profile, const Count& count) const {
    const uint64_t staleness = job_.options().staleness;
    std::vector<std::unique_ptr<PushPullStep>> all(steps);
    for (uint64_t tick = 0; tick < steps + staleness; ++tick) {
      const auto behind = [&](uint64_t lag) {
        const uint64_t step = tick - std::min(lag, staleness);
        return step < steps ? all[step].get() : nullptr;
      };
      std::unique_ptr<Loader::Group> group = tick < steps ? stream.Next() : nullptr;
      const Stopwatch watch;
      if (staleness > 0 && behind(1) != nullptr) behind(1)->Finish(keys, epoch);
      if (group) {
        all[tick] = std::make_unique<PushPullStep>(job_, split_, learner, std::move(group), true);
      }
      if (staleness == 0) all[tick]->Finish(keys, epoch);
      if (PushPullStep* const step = behind(2)) step->Pull();
      if (tick >= staleness) count(std::exchange(all[tick - staleness], nullptr)->Update());
      profile.compute_seconds += watch.Seconds();
    }
  }

  // `state` changes only once all of it has come.
  void Collect(const Learner& learner, Checkpoint& state) const {
    BufferManager& memory = job_.resources.memory;
    const Parameters weights(memory, job_.model().tensors());
    OptimiserState optimiser(memory, job_.model().tensors());
    learner.GetWeights(weights);
    learner.GetOptimiser(optimiser);
    for (const Parameters* some : std::array<const Parameters*, 3>{
             &weights, &optimiser.first_moment, &optimiser.second_moment}) {
      split_.KeepOwn(*some);
      channel_.Sum(some->values());
    }
    state.weights.CopyFrom(weights);
    state.optimiser = std::move(optimiser);
  }

  const TrainingJob& job_;
  Channel& channel_;
  ColumnSplit split_;
  std::unique_ptr<Graph> columns_;
  LoaderPlan plan_;
  uint32_t buckets_ = 1;  // The hash buckets of the adjacency that each rank holds.
  uint64_t in_mpi_ = 0;   // Bytes that MPI takes for its own copies.
  Reservation mpi_claim_;
  std::optional<HashedAdjacency> hashed_;
  std::unique_ptr<Loader> loader_;
  std::optional<Learner> learner_;
};

}  // namespace

std::unique_ptr<TrainingStrategy> PlanPushPull(const TrainingJob& job) {
  return std::make_unique<PushPull>(job);
}

}  // namespace sluice
