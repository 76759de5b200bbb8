#include "engine/train/strategy_advice.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/train/training_strategy.h"

namespace sluice {
namespace {

// Parts give up some of each batch's variety and of its halo's neighbours, so they have to read
// this many times less.
constexpr uint64_t kLeastSaving = 2;

// The plan, or none if the strategy cannot run on the job's devices within their budgets.
std::optional<Plan> TryToPlan(std::unique_ptr<TrainingStrategy> (*plan)(const TrainingJob&),
                              const TrainingJob& job) try {
  return plan(job)->plan();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kBudget && error.kind() != ErrorKind::kUsage) throw;
  return std::nullopt;
}

// A pass reads the lists, and the features unless the blocks of the wanted rows are fewer.
uint64_t ExactBytes(const TrainingJob& job, const Plan& plan) {
  const DatasetInfo& info = job.dataset.info();
  const uint64_t row_bytes = job.dataset.features().row_bytes();
  const uint64_t passes = std::max<uint64_t>(plan.passes, 1);
  const HopBound hop = job.DescribeShared().hops.back();
  const uint64_t rows = plan.batches * (hop.destinations + hop.drawn);
  const uint64_t features =
      std::min(passes * info.nodes * row_bytes, rows * (row_bytes + kBlockBytes));
  const uint64_t scratch = plan.packed_batches > 0 ? plan.batches * plan.batch_bytes : 0;
  return (features + (passes * info.edges * job.dataset.id_bytes()) + scratch) * job.ranks.size();
}

}  // namespace

std::optional<StrategyAdvice> AdviseStrategy(const TrainingJob& job) {
  const TrainOptions& options = job.options();
  const bool comparable = options.strategy == Strategy::kExact || options.sync == Sync::kMixed;
  if (!comparable || job.dataset.info().parts == 0 || job.config.typed() || job.config.links() ||
      job.config.learns() || job.servers != nullptr) {
    return std::nullopt;
  }
  const std::optional<Plan> exact = TryToPlan(PlanExact, job);
  const std::optional<Plan> mixed = TryToPlan(PlanMixed, job);
  StrategyAdvice advice{.exact_bytes = exact ? ExactBytes(job, *exact) : 0,
                        .partition_bytes = mixed ? mixed->paged_bytes : 0};
  if (!exact) {
    advice.strategy = Strategy::kPartition;
    advice.reason = "a whole batch does not fit";
  } else if (exact->features_fit) {
    advice.reason = "the features fit in memory";
  } else if (!mixed) {
    advice.reason = "the largest part does not fit";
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
