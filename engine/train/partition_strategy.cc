// `--sync average`, after SDT-GNN (Huang et al. 2024), and `--sync sequential`. Each part trains on
// its own nodes, sampling within itself and its halo, on whichever device its turn falls to.
//
// All parts of a round start from the same weights, and their results are added in the order of the
// parts. So neither the number of devices or ranks nor their timing changes the answer. Passing one
// model along is the same, with rounds of one part and one optimiser.
#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "engine/rows/scan_profile.h"
#include "engine/run/part_optimisers.h"
#include "engine/run/train_run.h"
#include "engine/train/part_batches.h"
#include "engine/train/sequencer.h"
#include "engine/train/training_strategy.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

class PartitionStrategy final : public TrainingStrategy {
 public:
  explicit PartitionStrategy(const TrainingJob& job)
      : job_(job),
        devices_(job.devices.list),
        keys_(job.options().seed),
        parts_(job),
        plan_(job, parts_) {}

  Plan plan() const override { return plan_.summary; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    Start();
    Epoch epoch{state,
                hooks,
                state.progress.epochs.size(),
                parts_.trained(),
                state.progress.partial.parts,
                Sequencer(state.progress.partial.parts),
                state.progress.partial.batches};
    if (!job_.config.averages()) {
      // Otherwise the same part would always have the last word.
      const RandomPermutation shuffle(parts_.trained().size(), keys_.PartOrder(epoch.index));
      for (size_t i = 0; i < parts_.trained().size(); ++i)
        epoch.order[i] = parts_.trained()[shuffle(i)];
    }
    hooks.report(epoch.batches, plan_.summary.batches);
    std::vector<Profile> profiles(devices_.size());
    const auto work = [&](size_t device) {
      try {
        job_.ranks.size() > 1 ? WorkAmongRanks(epoch, profiles[device])
                              : Work(epoch, device, profiles[device]);
      } catch (...) {
        epoch.sequencer.Fail(std::current_exception());
      }
    };
    {
      std::vector<std::jthread> others;
      for (size_t device = 1; device < devices_.size(); ++device) others.emplace_back(work, device);
      work(0);
    }
    epoch.sequencer.CheckError();
    for (const Profile& one : profiles) AddUp(one, profile);
  }

  void Infer(Split split, const Parameters& weights, const OutputVisitor& visit) override {
    Start();
    Loader loader(job_.resources, *job_.graph, devices_.first(1),
                  split == Split::kTest ? plan_.test : plan_.validation);
    InferSplit(job_, loader, std::array{&learners_.front()}, split, weights, visit);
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
    Sequencer sequencer;
    std::atomic<uint64_t> batches;
    Stopwatch watch;
  };

  void Start() {
    if (!learners_.empty()) return;
    parts_claim_ = job_.resources.memory.Reserve(parts_.Footprint(), "the parts");
    for (const auto& device : devices_) {
      learners_.emplace_back(*device, job_.model(), job_.options().precision);
      caches_.emplace_back(plan_.cache_bytes);
    }
    if (!job_.config.averages() || job_.ranks.rank() != 0) return;
    const Path& run = job_.options().out;
    optimisers_ =
        std::make_unique<PartOptimisers>(job_.resources, run.empty() ? run : run / kOptimisersName);
  }

  Range RoundOf(size_t turn) const {
    const size_t count = parts_.trained().size();
    const uint32_t every = job_.config.averages() ? job_.options().sync_every : 1;
    const size_t begin = every == 0 ? 0 : RoundDown(turn, every);
    return {begin, every == 0 ? count : std::min(begin + every, count)};
  }

  // What a part did in its turn.
  struct Outcome {
    PartialEpoch done;
    uint64_t steps = 0;
  };

  // The turns of one of `workers`.
  PartBatches BatchesOf(const Epoch& epoch, size_t worker, size_t workers, size_t device,
                        Profile& profile) {
    std::vector<uint32_t> parts;
    for (size_t turn = epoch.first_turn; turn < epoch.order.size(); ++turn) {
      if (turn % workers == worker) parts.push_back(epoch.order[turn]);
    }
    return {job_, parts_, plan_, device, caches_[device], std::move(parts), epoch.index, profile};
  }

  Outcome TrainPart(Epoch& epoch, size_t turn, PartBatches& batches, Learner& learner,
                    const std::function<void()>& ready) const {
    const std::array learners = {&learner};
    TrainSteps steps(job_, learners, nullptr, keys_.ForPart(epoch.order[turn]), epoch.index);
    Outcome outcome;
    batches.RunNext(ready, [&](std::span<const Batch> batch) {
      epoch.sequencer.CheckError();
      const double weight = steps.Take(batch);
      outcome.done.Add(weight, /*step_loss=*/0, /*step_seconds=*/0);
      outcome.steps += weight > 0 ? 1 : 0;
      epoch.hooks.report(++epoch.batches, plan_.summary.batches);
    });
    outcome.done.loss_sum = steps.Settle();
    return outcome;
  }

  static void Prepare(const Checkpoint& state, const OptimiserState& optimiser, Learner& learner) {
    learner.SetWeights(state.weights);
    if (state.averager) state.averager->Prepare(optimiser);
    learner.SetOptimiser(state.averager ? optimiser : state.optimiser);
  }

  // One device's turns.
  void Work(Epoch& epoch, size_t device, Profile& profile) {
    PartBatches batches = BatchesOf(epoch, device, devices_.size(), device, profile);
    Learner& learner = learners_[device];
    const Parameters weights(job_.resources.memory, job_.model().tensors());
    OptimiserState optimiser(job_.resources.memory, job_.model().tensors());
    for (size_t turn = epoch.first_turn; turn < epoch.order.size(); ++turn) {
      if (turn % devices_.size() != device) continue;
      const uint32_t part = epoch.order[turn];
      const Outcome outcome = TrainPart(epoch, turn, batches, learner, [&] {
        if (optimisers_) optimisers_->Load(part, epoch.index, optimiser);
        epoch.sequencer.Await(RoundOf(turn).begin);
        Prepare(epoch.state, optimiser, learner);
      });
      learner.GetWeights(weights);
      learner.GetOptimiser(optimisers_ ? optimiser : epoch.state.optimiser);
      if (optimisers_) optimisers_->Save(part, epoch.index + 1, optimiser);
      epoch.sequencer.Await(turn);
      TakeIn(epoch, turn, weights, optimiser, outcome);
      epoch.sequencer.Finish();
    }
    batches.Finish();
  }

  // The ranks take a turn each at once. Rank 0 keeps the parts' optimisers, so no folder need be
  // shared, and every rank takes in every result, so all have the same average.
  void WorkAmongRanks(Epoch& epoch, Profile& profile) {
    Channel& ranks = job_.ranks.all();
    PartBatches batches = BatchesOf(epoch, ranks.rank(), ranks.size(), 0, profile);
    Learner& learner = learners_.front();
    const Parameters weights(job_.resources.memory, job_.model().tensors());
    OptimiserState optimiser(job_.resources.memory, job_.model().tensors());
    const auto owner = [&](size_t turn) { return static_cast<int>(turn % ranks.size()); };
    const auto share_momentum = [&](int from) {
      ranks.Broadcast(optimiser.first_moment.bytes(), from);
      ranks.Broadcast(std::as_writable_bytes(std::span(&optimiser.steps, 1)), from);
    };
    for (Range wave{0, epoch.first_turn}; wave.end < epoch.order.size();) {
      wave = {wave.end, std::min<size_t>(wave.end + ranks.size(), RoundOf(wave.end).end)};
      std::optional<size_t> own;
      for (size_t turn = wave.begin; turn < wave.end; ++turn) {
        if (optimisers_) optimisers_->Load(epoch.order[turn], epoch.index, optimiser);
        if (owner(turn) != 0) share_momentum(0);
        if (owner(turn) != ranks.rank()) continue;
        Prepare(epoch.state, optimiser, learner);
        own = turn;
      }
      const Outcome mine = own ? TrainPart(epoch, *own, batches, learner, [] {}) : Outcome{};
      for (size_t turn = wave.begin; turn < wave.end; ++turn) {
        if (turn == own) {
          learner.GetWeights(weights);
          learner.GetOptimiser(optimiser);
        }
        Outcome outcome = mine;
        for (const auto bytes :
             {weights.bytes(), optimiser.second_moment.bytes(),
              std::span<std::byte>(std::as_writable_bytes(std::span(&outcome, 1)))})
          ranks.Broadcast(bytes, owner(turn));
        share_momentum(owner(turn));
        if (optimisers_) optimisers_->Save(epoch.order[turn], epoch.index + 1, optimiser);
        if (turn != own) epoch.batches += outcome.done.batches;
        TakeIn(epoch, turn, weights, optimiser, outcome);
      }
    }
    batches.Finish();
  }

  void TakeIn(Epoch& epoch, size_t turn, const Parameters& weights, const OptimiserState& optimiser,
              const Outcome& outcome) const {
    Checkpoint& state = epoch.state;
    const PartialEpoch& done = outcome.done;
    const auto nodes_of = [&](size_t at) {
      return static_cast<double>(parts_.stored().training(epoch.order[at]).size());
    };
    if (state.averager) {
      state.optimiser.steps += outcome.steps;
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
  JobParts parts_;
  Reservation parts_claim_;  // Charges `parts_` to the host's budget.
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
