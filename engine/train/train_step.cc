#include "engine/train/train_step.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "engine/train/input_table.h"

namespace sluice {
namespace {

// The sum of term(i) for each i below `count`, in order. Each term has a thread of its own.
template <typename Term>
double SumOnThreads(size_t count, const Term& term) {
  std::vector<std::future<double>> others;
  for (size_t i = 1; i < count; ++i) others.push_back(std::async(std::launch::async, term, i));
  double sum = term(0);
  for (std::future<double>& other : others) sum += other.get();
  return sum;
}

}  // namespace

StepLoss TrainStep(const TrainingJob& job, std::span<Learner* const> learners,
                   Collectives* collectives, std::span<const Batch> batches, const RunKeys& keys,
                   uint64_t epoch) {
  const TrainOptions& options = job.options();
  StepLoss loss;
  for (const Batch& batch : batches) loss.weight += job.task->LossWeight(batch);
  if (collectives != nullptr) job.ranks.all().Sum({&loss.weight, 1});
  if (loss.weight == 0) return loss;

  std::vector<ModelInput> inputs(batches.size());
  loss.sum = SumOnThreads(learners.size(), [&](size_t i) {
    if (i >= batches.size()) {
      learners[i]->ClearGradient();
      return 0.0;
    }
    inputs[i] = job.InputOf(learners[i]->device(), batches[i], /*has_gradient=*/true);
    const Dropout dropout{options.model.dropout, keys.Dropout(epoch, batches[i].index)};
    return learners[i]->ComputeGradient(
        inputs[i], dropout, [&](const Scope& scope, const Value& out) {
          return job.task->Backpropagate(scope, out, batches[i], loss.weight);
        });
  });
  if (collectives != nullptr) job.ranks.all().Sum({&loss.sum, 1});
  if (!std::isfinite(loss.sum)) job.FailDiverged();

  if (const uint64_t floats = job.network().tensors().floats();
      collectives != nullptr && floats > 0) {
    std::vector<float*> gradients(learners.size());
    std::ranges::transform(learners, gradients.begin(), &Learner::gradient);
    collectives->AllReduce(gradients, floats);
  }
  for (Learner* learner : learners) learner->Step(options.lr, options.weight_decay);
  if (job.table != nullptr) {
    LearnedRows& rows = job.table->rows();
    for (size_t i = 0; i < batches.size(); ++i)
      rows.Update(learners[i]->device(), batches[i], inputs[i], loss.weight);
    rows.EndStep();
  }
  return loss;
}

}  // namespace sluice
