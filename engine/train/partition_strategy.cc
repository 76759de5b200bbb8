// `--strategy partition`, after SDT-GNN (Huang et al. 2024). Each part trains on its own nodes,
// sampling within itself and its halo, on whichever device its turn falls to.
//
// All parts of a round start from the same weights, and their results are added in the order of the
// parts. So neither the number of devices nor their timing changes the answer. Passing one model
// along is the same, with rounds of one part and one optimiser.
#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>

#include "engine/train/part_optimisers.h"
#include "engine/train/partition_plan.h"
#include "engine/train/run_folder.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

// Counts the turns that are done, for threads that wait on that. The first error ends all waits.
class Turns {
 public:
  explicit Turns(size_t done) : done_(done) {}

  void Await(size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return done_ >= count || error_; });
    if (error_) std::rethrow_exception(error_);
  }
  void CheckError() { Await(0); }

  void Finish() {
    const std::scoped_lock lock(mutex_);
    ++done_;
    changed_.notify_all();
  }
  void Fail(const std::exception_ptr& error) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = error;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t done_;
  std::exception_ptr error_;
};

void AddUp(const Profile& more, Profile& total) {
  for (const auto seconds :
       {&Profile::sampling_seconds, &Profile::disk_wait_seconds, &Profile::gather_seconds,
        &Profile::compute_seconds, &Profile::starved_seconds, &Profile::paging_wait_seconds}) {
    total.*seconds += more.*seconds;
  }
  for (const auto count :
       {&Profile::bytes_read, &Profile::reads, &Profile::cached_bytes, &Profile::windows,
        &Profile::cached_windows, &Profile::uploaded_bytes, &Profile::parts_paged}) {
    total.*count += more.*count;
  }
  for (const auto most : {&Profile::largest_window, &Profile::rows_per_batch, &Profile::evictions,
                          &Profile::peak_engine_bytes}) {
    total.*most = std::max(total.*most, more.*most);
  }
  if (more.io != IoBackend::kAuto) total.io = more.io;
}

const StoredDataset& Partitioned(const TrainingJob& job) {
  if (job.dataset.info().parts == 0) {
    Fail(ErrorKind::kUsage,
         "{}: has no parts, which --strategy partition needs; make a data set that has with "
         "`sluice partition --parts N --out`",
         job.dataset.folder().string());
  }
  if (job.options().sync == Sync::kSequential && job.devices.list.size() > 1) {
    Fail(
        ErrorKind::kUsage,
        "--sync sequential trains one part at a time; give it one --device, or use --sync average");
  }
  return job.dataset;
}

class PartitionStrategy final : public TrainingStrategy {
 public:
  explicit PartitionStrategy(const TrainingJob& job)
      : job_(job),
        devices_(job.devices.list),
        keys_(job.options().seed),
        parts_memory_(PartitionPlan::PartsFootprint(job.dataset.info().parts)),
        parts_(parts_memory_, Partitioned(job)),
        source_{job.dataset,
                parts_,
                {RowTable::FeaturesOf(job.dataset), job.model.InputLayout(job.options().precision),
                 job.model.gathering(0).has_norms()},
                job.options().halo_limit.value_or(UINT64_MAX)},
        plan_(job, source_) {}

  Plan plan() const override { return plan_.summary; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    Start();
    Epoch epoch{state,
                hooks,
                state.progress.epochs.size(),
                plan_.parts,
                state.progress.partial.parts,
                Turns(state.progress.partial.parts),
                state.progress.partial.batches};
    if (!job_.config.averages()) {
      // Otherwise the same part would always have the last word.
      const RandomPermutation shuffle(plan_.parts.size(), keys_.PartOrder(epoch.index));
      for (size_t i = 0; i < plan_.parts.size(); ++i) epoch.order[i] = plan_.parts[shuffle(i)];
    }
    hooks.report(epoch.batches, plan_.summary.batches);
    std::vector<Profile> profiles(devices_.size());
    const auto work = [&](size_t device) {
      try {
        Work(epoch, device, profiles[device]);
      } catch (...) {
        epoch.turns.Fail(std::current_exception());
      }
    };
    {
      std::vector<std::jthread> others;
      for (size_t device = 1; device < devices_.size(); ++device) others.emplace_back(work, device);
      work(0);
    }
    epoch.turns.CheckError();
    for (const Profile& one : profiles) AddUp(one, profile);
  }

  void Infer(Split split, const Parameters& weights,
             const TrainingJob::OutputVisitor& visit) override {
    Start();
    Loader loader(job_.resources, job_.dataset, devices_.first(1), plan_.evaluation);
    job_.Infer(loader, std::array{&learners_.front()},
               job_.SpecOf(split, job_.options().batch_size, keys_.Evaluation()), weights, visit);
    loader.Record(evaluation_);
  }

  void Record(Profile& profile) const override { AddUp(evaluation_, profile); }

 private:
  struct Epoch {
    Checkpoint& state;  // Written only by the thread whose turn it is.
    const EpochHooks& hooks;
    size_t index;
    std::vector<uint32_t> order;
    size_t first_turn;
    Turns turns;
    std::atomic<uint64_t> batches;
    Stopwatch watch;
  };

  void Start() {
    if (!learners_.empty()) return;
    parts_claim_ = job_.resources.memory.Reserve(parts_memory_.limit(), "the parts");
    for (const auto& device : devices_) {
      learners_.emplace_back(*device, job_.model, job_.options().precision);
      caches_.emplace_back(plan_.cache_bytes);
    }
    if (!job_.config.averages()) return;
    const Path& run = job_.options().out;
    optimisers_ =
        std::make_unique<PartOptimisers>(job_.resources, run.empty() ? run : run / kOptimisersName);
  }

  Range RoundOf(size_t turn) const {
    const size_t count = plan_.parts.size();
    const uint32_t every = job_.config.averages() ? job_.options().sync_every : 1;
    const size_t begin = every == 0 ? 0 : RoundDown(turn, every);
    return {begin, every == 0 ? count : std::min(begin + every, count)};
  }

  // One device's turns.
  void Work(Epoch& epoch, size_t device, Profile& profile) {
    const Resources& resources = job_.resources;
    std::vector<size_t> turns;
    std::vector<uint32_t> parts;
    for (size_t turn = device; turn < epoch.order.size(); turn += devices_.size()) {
      if (turn < epoch.first_turn) continue;
      turns.push_back(turn);
      parts.push_back(epoch.order[turn]);
    }
    PartPager pager(resources, source_, job_.norms.get(), *devices_[device], plan_.paging,
                    caches_[device], parts);
    Loader loader(resources, job_.dataset, devices_.subspan(device, 1), plan_.training);
    Learner& learner = learners_[device];
    const Parameters weights(resources.memory, job_.model.tensors());
    OptimiserState optimiser(resources.memory, job_.model.tensors());
    for (const size_t turn : turns) {
      const uint32_t number = epoch.order[turn];
      const PartPager::Part part = pager.Next();
      if (optimisers_) optimisers_->Load(number, epoch.index, optimiser);
      epoch.turns.Await(RoundOf(turn).begin);
      learner.SetWeights(epoch.state.weights);
      if (epoch.state.averager) epoch.state.averager->Prepare(optimiser);
      learner.SetOptimiser(optimisers_ ? optimiser : epoch.state.optimiser);

      const RunKeys keys = keys_.ForPart(number);
      BatchSpec spec =
          job_.SpecOf(Split::kTrain, job_.options().batch_size, keys.Batches(epoch.index));
      spec.chosen = parts_.training(number);
      spec.part = &part.index;
      PartialEpoch done;
      uint64_t steps = 0;
      const auto step = [&](std::span<const DeviceBatch> batch) {
        epoch.turns.CheckError();
        const TrainingJob::Loss loss =
            job_.Step(std::array{&learner}, nullptr, batch, keys, epoch.index);
        ++done.batches;
        steps += loss.weight > 0 ? 1 : 0;
        done.weight += loss.weight;
        done.loss_sum += loss.sum;
        epoch.hooks.report(++epoch.batches, plan_.summary.batches);
      };
      loader.Run(spec, 0, profile, step, part.rows.get());

      learner.GetWeights(weights);
      learner.GetOptimiser(optimisers_ ? optimiser : epoch.state.optimiser);
      if (optimisers_) optimisers_->Save(number, epoch.index + 1, optimiser);
      epoch.turns.Await(turn);
      if (optimisers_) epoch.state.optimiser.steps += steps;
      TakeIn(epoch, turn, weights, optimiser, done);
      epoch.turns.Finish();
    }
    pager.Record(profile);
    loader.Record(profile);
  }

  void TakeIn(Epoch& epoch, size_t turn, const Parameters& weights, const OptimiserState& optimiser,
              const PartialEpoch& done) const {
    Checkpoint& state = epoch.state;
    const auto nodes_of = [&](size_t at) {
      return static_cast<double>(parts_.training(epoch.order[at]).size());
    };
    if (state.averager) {
      state.averager->Add(nodes_of(turn), weights, optimiser);
      const Range round = RoundOf(turn);
      double nodes = 0;
      for (size_t at = round.begin; turn + 1 == round.end && at < round.end; ++at)
        nodes += nodes_of(at);
      if (nodes > 0) state.averager->Finish(nodes, state.weights);
    } else {
      state.weights.CopyFrom(weights);
    }
    PartialEpoch& partial = state.progress.partial;
    ++partial.parts;
    partial.batches += done.batches;
    partial.weight += done.weight;
    partial.loss_sum += done.loss_sum;
    partial.seconds += epoch.watch.Lap();
    if (epoch.hooks.checkpoint_due()) epoch.hooks.checkpoint();
  }

  const TrainingJob& job_;
  DeviceSpan devices_;
  RunKeys keys_;
  BufferManager parts_memory_;
  Reservation parts_claim_;  // For that, on the host's budget.
  StoredParts parts_;
  PartSource source_;
  PartitionPlan plan_;
  std::deque<Learner> learners_;
  std::vector<PartCache> caches_;
  std::unique_ptr<PartOptimisers> optimisers_;
  Profile evaluation_;
};

}  // namespace

std::unique_ptr<TrainingStrategy> PlanPartitioned(const TrainingJob& job) {
  return std::make_unique<PartitionStrategy>(job);
}

}  // namespace sluice
