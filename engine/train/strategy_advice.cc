#include "engine/train/strategy_advice.h"

#include <fmt/format.h>

#include <utility>

#include "engine/train/mix_plan.h"
#include "engine/train/training_strategy.h"

namespace sluice {
namespace {

// Parts give up some of each batch's variety and of its halo's neighbours, so they have to read
// this many times less.
constexpr uint64_t kLeastSaving = 2;

// The plan that the job would have with or without mixing, or none if it could not run.
std::optional<Plan> TryToPlan(TrainingJob& job, bool mixes) {
  const bool own = std::exchange(job.mixes, mixes);
  std::optional<Plan> plan;
  try {
    plan = PlanExact(job)->plan();
    if (!mixes) plan->paged_bytes = LoaderBytes(job, job.DescribeShared(), *plan);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBudget && error.kind() != ErrorKind::kUsage) throw;
  }
  job.mixes = own;
  return plan;
}

}  // namespace

std::optional<StrategyAdvice> AdviseStrategy(TrainingJob& job) {
  const TrainOptions& options = job.options();
  const bool comparable = options.strategy == Strategy::kExact || options.sync == Sync::kMixed;
  // The estimates are of features and lists, and leave out a table.
  if (!comparable || job.dataset.info().parts == 0 || job.config.typed() || job.config.learns() ||
      job.servers != nullptr || job.model().relates()) {
    return std::nullopt;
  }
  const std::optional<Plan> exact = TryToPlan(job, /*mixes=*/false);
  const std::optional<Plan> mixed = TryToPlan(job, /*mixes=*/true);
  StrategyAdvice advice{.exact_bytes = exact ? exact->paged_bytes : 0,
                        .partition_bytes = mixed ? mixed->paged_bytes : 0};
  if (!exact) {
    advice.strategy = Strategy::kPartition;
    advice.reason = "a whole batch does not fit";
  } else if (exact->features_fit) {
    advice.reason = "the features fit in memory";
  } else if (!mixed || !mixed->mix_fits) {
    advice.reason =
        "the parts of a step do not fit in memory at once, or their halos cost too much to read";
  } else {
    if (kLeastSaving * advice.partition_bytes <= advice.exact_bytes)
      advice.strategy = Strategy::kPartition;
    advice.reason =
        fmt::format("an epoch reads about {} by parts, and {} with exact",
                    FormatBytes(advice.partition_bytes), FormatBytes(advice.exact_bytes));
  }
  return advice;
}

}  // namespace sluice
