#include "engine/train/train_step.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <utility>

#include "engine/train/input_table.h"

namespace sluice {
namespace {

// Calls work(i) for each i below `count`, each on a thread of its own.
template <typename Work>
void OnThreads(size_t count, const Work& work) {
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < count; ++i) others.push_back(std::async(std::launch::async, work, i));
  work(0);
  for (std::future<void>& other : others) other.get();
}

// A learned table on the host is changed in place, so its step must know its loss first. Ranks add
// their losses up together, and a rank that is to checkpoint after another has failed cannot do
// that.
bool MayRunAhead(const TrainingJob& job, const Device& device, const Collectives* collectives) {
  return !device.on_host() && (job.table == nullptr || job.table->rows().kept()) &&
         (collectives == nullptr || job.ranks.size() == 1);
}

}  // namespace

TrainSteps::TrainSteps(const TrainingJob& job, std::span<Learner* const> learners,
                       Collectives* collectives, const RunKeys& keys, uint64_t epoch,
                       double loss_sum)
    : job_(job),
      learners_(learners),
      collectives_(collectives),
      keys_(keys),
      epoch_(epoch),
      most_unread_(MayRunAhead(job, learners[0]->device(), collectives) ? LossLog::kMostEntries
                                                                        : 1),
      loss_sum_(loss_sum) {
  for (const Learner* learner : learners) logs_.emplace_back(learner->device());
}

void TrainSteps::ComputeGradient(size_t learner, const Batch& batch, const ModelInput& input,
                                 double weight) {
  const Dropout dropout{job_.options().model.dropout, keys_.Dropout(epoch_, batch.index)};
  learners_[learner]->ComputeGradient(input, dropout, [&](const Scope& scope, const Value& out) {
    job_.task->Backpropagate(scope, out, batch, weight, logs_[learner]);
  });
}

double TrainSteps::Take(std::span<const Batch> batches, bool apart) {
  double weight = 0;
  for (const Batch& batch : batches) weight += job_.task->LossWeight(batch);
  if (collectives_ != nullptr) job_.ranks.all().Sum({&weight, 1});
  if (weight == 0) {
    // The step still counts towards the next read, which so keeps pace with a loader's lookaheads.
    if (most_unread_ == 1) return 0;
    for (LossLog& log : logs_) log.Add(nullptr, 0);
    if (++unread_ == most_unread_) loss_sum_ = ReadLogs();
    return 0;
  }

  std::vector<ModelInput> inputs(batches.size());
  const double divisor = apart ? weight / static_cast<double>(Replicas()) : weight;
  const size_t each = job_.replicas();
  OnThreads(learners_.size() / each, [&](size_t device) {
    for (size_t i = device * each; i < (device + 1) * each; ++i) {
      if (i < batches.size()) {
        inputs[i] = job_.InputOf(learners_[i]->device(), batches[i], /*has_gradient=*/true);
        ComputeGradient(i, batches[i], inputs[i], divisor);
      } else {
        learners_[i]->ClearGradient();
        logs_[i].Add(nullptr, 0);
      }
    }
  });
  const double loss_sum = ++unread_ == most_unread_ ? ReadLogs() : loss_sum_;

  if (const uint64_t floats = job_.tensors().floats();
      collectives_ != nullptr && floats > 0 && !apart) {
    std::vector<float*> gradients(learners_.size());
    std::ranges::transform(learners_, gradients.begin(), &Learner::gradient);
    collectives_->AllReduce(gradients, floats);
  }
  for (Learner* learner : learners_) learner->Step(job_.options().lr, job_.options().weight_decay);
  if (job_.table != nullptr) {
    LearnedRows& rows = job_.table->rows();
    for (size_t i = 0; i < batches.size(); ++i)
      rows.Update(learners_[i]->device(), batches[i], inputs[i], weight);
    rows.EndStep();
  }
  loss_sum_ = loss_sum;  // A step that fails does not count.
  return weight;
}

void TrainSteps::AverageModels() {
  const uint64_t floats = job_.tensors().floats();
  const float share = 1 / static_cast<float>(Replicas());
  for (size_t set = 0; set < learners_.front()->state().size(); ++set) {
    std::vector<float*> values;
    for (const Learner* learner : learners_) values.push_back(learner->state()[set]);
    collectives_->AllReduce(values, floats);
    for (size_t i = 0; i < values.size(); ++i) {
      learners_[i]->device().Run(
          portable::CombineFloats{floats, values[i], nullptr, values[i], share});
    }
  }
}

double TrainSteps::Settle() {
  if (unread_ > 0) loss_sum_ = ReadLogs();
  return loss_sum_;
}

double TrainSteps::ReadLogs() {
  std::vector<double> steps(std::exchange(unread_, 0));
  for (LossLog& log : logs_) std::ranges::transform(steps, log.Take(), steps.begin(), std::plus());
  if (collectives_ != nullptr) job_.ranks.all().Sum(std::span(steps));
  double total = loss_sum_;
  for (const double step : steps) {
    if (!std::isfinite(step)) job_.FailDiverged();
    total += step;
  }
  return total;
}

}  // namespace sluice
