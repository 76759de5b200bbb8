#include "engine/run/speed_advice.h"

#include <fmt/format.h>

#include <algorithm>

namespace sluice {
namespace {

constexpr double kWorthMentioning = 0.15;  // A share of the job's time.
constexpr double kLongJobSeconds = 600;

std::string Share(double seconds, double total) {
  return fmt::format("{:.0f}%", 100 * seconds / total);
}

}  // namespace

// The advice for the largest loss of time.
std::string AdviceFor(const TrainOptions& options, const TrainReport& report, double total) {
  const Profile& profile = report.profile;
  // Each epoch ends with a checkpoint, whatever the setting.
  const double checkpoints = total > options.checkpoint_seconds ? profile.checkpoint_seconds : -1;
  const double worst =
      std::max({profile.starved_seconds, profile.evaluation_seconds / 2, checkpoints,
                profile.rank_wait_seconds, profile.paging_wait_seconds, kWorthMentioning * total});
  if (report.table.home == TableHome::kDisk)
    return fmt::format("Raise --memory. The table, of {}, was paged from disk.",
                       FormatBytes(report.table.bytes));
  if (worst == profile.starved_seconds) {
    const bool served =
        !options.cluster.batch_servers.empty() || !options.cluster.feature_servers.empty();
    const char* const local =
        report.plan.dataset_fits ? "Lower --fanout, or raise --threads" : "Raise --memory";
    return fmt::format("{}. Compute waited for batches for {} of the time.",
                       served ? "Add servers" : local, Share(worst, total));
  }
  if (worst == profile.paging_wait_seconds)
    return fmt::format("Raise --device-memory. Waiting for parts took {} of the time.",
                       Share(worst, total));
  if (worst == profile.rank_wait_seconds)
    return fmt::format("Raise --batch-size. Waiting for other ranks took {} of the time.",
                       Share(worst, total));
  if (worst == checkpoints)
    return fmt::format(
        "Raise --checkpoint-seconds, or put --out on a faster disk. Checkpoints took {} of the "
        "time.",
        Share(worst, total));
  // Holding out less makes the scores rougher, which only a long job can be worth.
  if (worst == profile.evaluation_seconds / 2 && total < kLongJobSeconds)
    return "Nothing. Evaluation took much of the time, but the job was short.";
  if (worst == profile.evaluation_seconds / 2) {
    return fmt::format(
        "{}. Evaluation took {} of the time.",
        options.task == Task::kLink ? "Lower --eval-links" : "Import a smaller validation split",
        Share(profile.evaluation_seconds, total));
  }
  const size_t epochs = report.epochs.size();
  if (options.epochs && options.patience == 0 && 2 * report.best_epoch <= epochs)
    return fmt::format("Set --patience. No epoch after {} of {} did better.", report.best_epoch,
                       epochs);
  return "Use more cores (--threads), or a GPU. The time went to compute.";
}

std::string AdviceFor(const EmbedReport& report, double total) {
  const EmbedProfile& profile = report.profile;
  if (report.table.home == TableHome::kDisk) {
    return fmt::format(
        "Raise --memory. The table, of {}, was on disk; dealing pairs and waiting for pages took "
        "{} of the time.",
        FormatBytes(report.table.bytes),
        Share(profile.dealing_seconds + profile.paging_wait_seconds, total));
  }
  if (profile.walking_seconds > 2 * kWorthMentioning * total)
    return fmt::format(
        "Raise --memory, or bring --p and --q closer to 1. Walking took {} of the time.",
        Share(profile.walking_seconds, total));
  return "Use more cores (--threads). The time went to training.";
}

}  // namespace sluice
