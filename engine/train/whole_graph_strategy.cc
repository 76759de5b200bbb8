#include "engine/train/whole_graph_strategy.h"

#include <algorithm>
#include <array>

#include "engine/sample/norms.h"
#include "engine/sample/reverses.h"
#include "engine/sample/seeds.h"
#include "engine/sample/whole_graph.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

constexpr std::string_view kWholeGraphStep = "a step over the whole graph";
constexpr std::string_view kSampleInstead = " or sample neighbours, with a --fanout such as 10,10";

// The memory that the strategy takes beside the loop's and the table's, in bytes.
struct WholeGraphBytes {
  explicit WholeGraphBytes(const TrainingJob& job) {
    const Device& first = job.devices.first();
    const Model& model = job.model();
    const TaskBounds task = job.task->Bounds(job.options().batch_size);
    const Degrees degrees = ReversesBound(job.dataset).degrees;
    const uint64_t nodes = degrees.nodes;
    const HopBound every_node(degrees, nodes, {0, model.aggregation(0)});
    const std::array hops = {every_node, every_node};
    const WholeBatchBytes graph(degrees, first);
    const uint64_t step =
        Learner::StepFootprint(first, model, job.options().precision, hops) + task.loss_bytes;
    const TableShape table = job.config.table_shape();
    scan = ScanShape::Smallest(task.seed_file_bytes, job.resources.io);
    // While a batch's links are read, they take up to twice as much as its seeds do afterwards.
    const uint64_t seeds = (3 * ChargeFor<NodeId>(task.training_seeds)) +
                           (2 * ChargeFor<uint32_t>(task.training_seeds));
    host = graph.host + seeds + scan.Footprint() + task.learner_bytes +
           (first.on_host() ? 0 : LearnedRows::HostFootprint(table, nodes));
    device = std::max(step, task.scoring_bytes + LossLog::Footprint()) +
             (Learner::kParameterSets * model.tensors().Footprint()) +
             LearnedRows::DeviceFootprint(first, table, nodes) + graph.device;
  }

  ScanShape scan;
  uint64_t host = 0;
  uint64_t device = 0;
};

class WholeGraph final : public TrainingStrategy {
 public:
  explicit WholeGraph(const TrainingJob& job) : job_(job), device_(job.devices.first()) {
    if (job.devices.list.size() > 1) {
      Fail(ErrorKind::kUsage, "{} runs on one device; give one --device,{}", kWholeGraphStep,
           kSampleInstead);
    }
    const WholeGraphBytes bytes(job);
    const BufferManager& memory = job.resources.memory;
    uint64_t host = job.loop_bytes + bytes.host;
    if (SharesBudget(device_, job.resources)) {
      host += bytes.device;
    } else {
      device_.memory().Require(bytes.device, kWholeGraphStep, kSampleInstead);
      plan_.minimum_device_memory = device_.memory().BudgetFor(bytes.device);
    }
    memory.Require(host, kWholeGraphStep, kSampleInstead);
    const uint32_t batch_size = job.options().batch_size;
    scan_ = bytes.scan;
    plan_.minimum_memory = memory.BudgetFor(host);
    plan_.batches = CeilDiv(job.task->Bounds(batch_size).examples, batch_size);
    plan_.window_batches = 1;
    plan_.features_fit = plan_.dataset_fits = true;
    plan_.scratch_bytes =
        BlockFile::BytesOnDisk(NormsBytes(job.dataset.info(), job.model().aggregation(0)));
  }

  Plan plan() const override { return plan_; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    Start();
    learner_->SetWeights(state.weights);
    learner_->SetOptimiser(state.optimiser);
    PartialEpoch partial = state.progress.partial;
    const RunKeys keys(job_.options().seed);
    const size_t epoch = state.progress.epochs.size();
    const std::array learners = {learner_.get()};
    TrainSteps steps(job_, learners, nullptr, keys, epoch, partial.loss_sum);
    Stopwatch watch;
    const auto collect = [&] {
      partial.loss_sum = steps.Settle();
      partial.seconds += watch.Lap();
      learner_->GetWeights(state.weights);
      learner_->GetOptimiser(state.optimiser);
      state.progress.partial = partial;
    };
    const BatchSpec spec = job_.SpecOf(Split::kTrain, keys.Batches(epoch));
    try {
      hooks.report(partial.batches, spec.steps());
      while (partial.batches < spec.steps()) {
        job_.resources.monitor.CheckStop();
        Stopwatch stage;
        DrawBatch(spec, partial.batches);
        profile.sampling_seconds += stage.Lap();
        const double weight = steps.Take({&batch_, 1});
        profile.compute_seconds += stage.Lap();
        partial.Add(weight, /*step_loss=*/0, watch.Lap());
        if (hooks.checkpoint_due()) {
          collect();
          hooks.checkpoint();
        }
        hooks.report(partial.batches, spec.steps());
      }
    } catch (const Error& error) {
      if (job_.Resumable(error)) collect();
      throw;
    }
    collect();
  }

  // Only a task on nodes infers, and the options give this strategy none.
  void Infer(Split /*split*/, const Parameters& /*weights*/,
             const OutputVisitor& /*visit*/) override {}

  void Encode(const Parameters& weights, const VectorSink& sink) override {
    Start();
    learner_->SetWeights(weights);
    const Array<float> outputs =
        learner_->Compute(job_.resources.memory,
                          job_.InputOf(device_, batch_, /*has_gradient=*/false), Output::kLogits);
    sink(outputs.span());
  }

  void Record(Profile& profile) const override {
    if (!scanner_) return;
    profile.io = scanner_->backend();
    profile.bytes_read += scanner_->stats().bytes_read;
    profile.reads += scanner_->stats().reads;
    profile.cached_bytes += scanner_->stats().cached_bytes;
    profile.rows_per_batch = batch_.frontier.size();
  }

 private:
  void Start() {
    if (scanner_) return;
    const Resources& resources = job_.resources;
    batch_ = BatchOfGraph(resources, *job_.graph, device_);
    learner_ = std::make_unique<Learner>(device_, job_.network(), job_.options().precision);
    scanner_ = std::make_unique<Scanner>(resources, scan_, Caching::kDense);
  }

  // Gives `batch_` the links and negatives of that step.
  void DrawBatch(const BatchSpec& spec, uint64_t step) {
    batch_.index = step;
    batch_.seeds = {};
    ChooseSeeds(*scanner_, *job_.graph, spec, {&batch_, 1});
    BatchSeeds& seeds = batch_.seeds;
    seeds.rows = job_.resources.memory.AllocateArray<uint32_t>(seeds.nodes.size(), "seeds");
    std::ranges::copy(seeds.nodes, seeds.rows.begin());
  }

  const TrainingJob& job_;
  Device& device_;
  Plan plan_;
  ScanShape scan_;
  // The members below are set by Start.
  Batch batch_;
  std::unique_ptr<Learner> learner_;
  std::unique_ptr<Scanner> scanner_;  // Reads the training links.
};

}  // namespace

TablePlan PlanWholeTable(const TrainingJob& job) {
  const Degrees degrees = ReversesBound(job.dataset).degrees;
  if (!FitsOneBatch(degrees)) {
    Fail(ErrorKind::kUsage, "{} takes up to 3 billion nodes and edges, counting both directions;{}",
         kWholeGraphStep, kSampleInstead.substr(3));
  }
  const TableShape shape = job.config.table_shape();
  TablePlan plan;
  plan.report = {.home = TableHome::kMemory, .bytes = shape.bytes(), .buffer_bytes = shape.bytes()};
  plan.bytes = plan.least_bytes = TableFootprint(shape, TableHome::kMemory);
  const Device& device = job.devices.first();
  const uint64_t least = WholeGraphBytes(job).device;
  const uint64_t kept = LearnedRows::KeptFootprint(shape, shape.rows);
  if (!device.on_host() && least + kept <= device.memory().available()) {
    plan.device_bytes = kept;
    plan.least_device_budget = device.memory().BudgetFor(least);
  }
  return plan;
}

std::unique_ptr<TrainingStrategy> PlanWholeGraph(const TrainingJob& job) {
  return std::make_unique<WholeGraph>(job);
}

}  // namespace sluice
