#include "engine/train/mixed_steps.h"

#include <algorithm>
#include <cmath>
#include <future>

namespace sluice {

uint64_t MixedSteps::Footprint(const TrainingJob& job) {
  const uint64_t floats = job.model().tensors().floats();
  const uint64_t message = BufferManager::Charge(sizeof(Totals) + (floats * sizeof(float)));
  return ChargeFor<double>(floats) +
         (job.devices.list.size() * (message + ChargeFor<float>(floats)));
}

MixedSteps::MixedSteps(const TrainingJob& job, std::deque<Learner>& learners,
                       std::deque<MixedBatches>& batches, uint32_t slots, uint64_t epoch)
    : job_(job), learners_(learners), batches_(batches), slots_(slots), epoch_(epoch) {
  BufferManager& memory = job.resources.memory;
  const uint64_t floats = job.model().tensors().floats();
  sum_ = memory.AllocateArray<double>(floats, "the model");
  for (const Learner& learner : learners) {
    workers_.push_back({LossLog(learner.device()),
                        {Payload::Allocate(memory, sizeof(Totals) + (floats * sizeof(float)))},
                        memory.AllocateArray<float>(floats, "the model")});
    std::ranges::fill(workers_.back().mean.gradient(), 0);
  }
}

MixedSteps::Totals MixedSteps::Take(uint64_t step) {
  totals_ = {};
  std::ranges::fill(sum_, 0);
  const uint32_t devices = workers_.size();
  const uint32_t at_once = devices * job_.ranks.size();
  for (uint32_t first = 0; first < slots_; first += at_once) {
    const uint32_t own = first + (devices * job_.ranks.rank());
    std::vector<std::future<void>> others;
    for (uint32_t i = 1; i < devices && own + i < slots_; ++i)
      others.push_back(std::async(std::launch::async, [=, this] { Compute(i, step, own + i); }));
    if (own < slots_) Compute(0, step, own);
    for (std::future<void>& other : others) other.get();
    Collect({first, std::min(first + at_once, slots_)});
  }

  const Mean& mean = workers_.front().mean;
  mean.totals() = totals_;
  if (totals_.weight > 0) {
    std::ranges::transform(sum_, mean.gradient().begin(), [weight = totals_.weight](double sum) {
      return static_cast<float>(sum / weight);
    });
  }
  job_.ranks.all().Broadcast(mean.message.bytes, 0);
  if (!std::isfinite(mean.totals().loss)) job_.FailDiverged();
  if (mean.totals().weight == 0) return {};
  for (Learner& learner : learners_) {
    learner.device().Write(learner.gradient(), std::as_bytes(mean.gradient()));
    learner.Step(job_.options().lr, job_.options().weight_decay);
  }
  return mean.totals();
}

// Leaves the mean of the slot's batches with the device's worker.
void MixedSteps::Compute(size_t device, uint64_t step, uint32_t slot) {
  workers_[device].mean.totals() = {};
  batches_[device].Run(step, slot,
                       [&](uint32_t part, const Batch& batch) { AddBatch(device, part, batch); });
}

void MixedSteps::AddBatch(size_t device, uint32_t part, const Batch& batch) {
  const double weight = job_.task->LossWeight(batch);
  if (weight == 0) return;
  Learner& learner = learners_[device];
  Worker& worker = workers_[device];
  const Dropout dropout{job_.options().model.dropout,
                        RunKeys(job_.options().seed).ForPart(part).Dropout(epoch_, batch.index)};
  learner.ComputeGradient(job_.InputOf(learner.device(), batch, /*has_gradient=*/true), dropout,
                          [&](const Scope& scope, const Value& out) {
                            job_.task->Backpropagate(scope, out, batch, weight, worker.log);
                          });

  Totals& totals = worker.mean.totals();
  const std::span<float> mean = worker.mean.gradient();
  const bool is_first = totals.weight == 0;
  learner.device().Read(std::as_writable_bytes(is_first ? mean : worker.single.span()),
                        learner.gradient());
  totals.weight += weight;
  totals.loss += worker.log.Take().front();
  if (is_first) return;
  const auto share = static_cast<float>(weight / totals.weight);
  for (size_t i = 0; i < mean.size(); ++i) mean[i] += share * (worker.single[i] - mean[i]);
}

// Rank 0 adds up the means of slots that the ranks have just taken, one on each device. Its own
// come first, so their buffers are then free for the others'.
void MixedSteps::Collect(Range slots) {
  Channel& ranks = job_.ranks.all();
  for (size_t i = 0; i < slots.size(); ++i) {
    const auto owner = static_cast<int>(i / workers_.size());
    const Mean& mean = workers_[i % workers_.size()].mean;
    if (!job_.is_root()) {
      if (owner == ranks.rank())
        ranks.Await(*ranks.Start({{Operation::Kind::kSend, mean.message, 0}}));
      continue;
    }
    if (owner != 0) ranks.Await(*ranks.Start({{Operation::Kind::kReceive, mean.message, owner}}));
    const auto [weight, loss] = mean.totals();
    if (weight == 0) continue;
    totals_ = {totals_.weight + weight, totals_.loss + loss};
    const std::span<const float> gradient = mean.gradient();
    for (size_t at = 0; at < gradient.size(); ++at) sum_[at] += weight * gradient[at];
  }
}

}  // namespace sluice
