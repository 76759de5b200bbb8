#include "engine/run/model_advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/run/metrics.h"

namespace sluice {
namespace {

using Advice = std::optional<std::string>;

constexpr double kClearGain = 0.02;  // A share of the way from the trivial score to a perfect one.
constexpr double kOverfitLossRatio = 4;   // The validation loss over the training loss.
constexpr double kOverfitLeastGap = 0.2;  // The difference between those losses.
constexpr uint64_t kFewPositives = 30;

// Whether a ranking of two classes is within two standard errors of chance (Mann and Whitney).
bool RanksByChance(const TrainReport& report) {
  const std::vector<LabelScores>& labels = report.breakdown.labels;
  const auto area = ScoreOf(report.test_scores, std::string(Name(Metric::kRocAuc)));
  if (!report.rare_class || !area) return false;
  const auto common = static_cast<double>(labels.at(0).nodes);
  const auto rare = static_cast<double>(labels.at(1).nodes);
  return *area - 0.5 < 2 * std::sqrt((common + rare + 1) / (12 * common * rare));
}

Advice NoBetterThanTrivial(const RunConfig& config, const TrainReport& report) {
  const auto score = report.test ? report.test : report.epochs.at(report.best_epoch - 1).valid;
  const auto trivial =
      report.test ? ScoreOf(report.trivial.test_scores, report.metric) : report.trivial.valid;
  if (!score || !trivial) return std::nullopt;
  const double perfect = LessIsBetter(config.metric()) ? 0 : 1;
  // Among many nodes a link's scores are all small, so a gain is measured by the trivial score.
  const double room = config.links() ? *trivial : std::abs(perfect - *trivial);
  const double gain = std::abs(perfect - *trivial) - std::abs(perfect - *score);
  if (gain > kClearGain * room && !RanksByChance(report)) return std::nullopt;
  return fmt::format(
      "The model is not clearly better than {}: its {} is {:.4g}, against {:.4g}. {}",
      report.trivial.name, report.metric, *score, *trivial,
      config.links() ? "Try more --negatives, a larger --dim or another --decoder."
                     : "Check that the features or the edges bear on the labels, and that each "
                       "label is on the right node.");
}

Advice NeverPredicted(const RunConfig& /*config*/, const TrainReport& report) {
  const Breakdown& breakdown = report.breakdown;
  if (breakdown.never_predicted == 0) return std::nullopt;
  const auto missed = std::ranges::find_if(
      breakdown.labels, [](const LabelScores& one) { return one.nodes > 0 && one.predicted == 0; });
  if (breakdown.never_predicted == 1 && missed != breakdown.labels.end()) {
    return fmt::format(
        "The model flags nothing as \"{}\", though {} {} nodes are. Rank the nodes by the "
        "probability that `predict --scores` gives it, or train with --class-weights balanced.",
        missed->label, missed->nodes, Name(breakdown.split));
  }
  return fmt::format(
      "The model never predicts {} of the labels that {} nodes have. If rare labels matter, train "
      "with --class-weights balanced and --metric macro-f1.",
      breakdown.never_predicted, Name(breakdown.split));
}

Advice NothingHeldOut(const RunConfig& config, const TrainReport& report) {
  const EpochReport& last = report.epochs.back();
  if (last.valid || last.valid_loss) return std::nullopt;
  return fmt::format(
      "Nothing was validated, so the last epoch's model is kept, and it may overfit. {}",
      config.links() ? "Hold out validation links, as --edge-split does."
                     : "Import labelled validation nodes, as --split-ratio does.");
}

Advice StillImproving(const RunConfig& config, const TrainReport& report) {
  const size_t epochs = report.epochs.size();
  if (config.options.epochs && (report.best_epoch < epochs || !report.epochs.back().valid))
    return std::nullopt;
  return fmt::format(
      "The model was still improving when it reached {} of {}. Go on with --resume and a larger "
      "--epochs.",
      config.options.epochs ? "--epochs" : "the bound", epochs);
}

Advice Overfits(const RunConfig& /*config*/, const TrainReport& report) {
  const EpochReport& best = report.epochs.at(report.best_epoch - 1);
  if (!best.valid_loss || *best.valid_loss < kOverfitLossRatio * best.loss ||
      *best.valid_loss < best.loss + kOverfitLeastGap) {
    return std::nullopt;
  }
  return fmt::format(
      "The model overfits: its loss is {:.3g} in training and {:.3g} in validation. Label more "
      "nodes, or try more --weight-decay or a smaller --hidden.",
      best.loss, *best.valid_loss);
}

Advice FewPositives(const RunConfig& /*config*/, const TrainReport& report) {
  const Breakdown& breakdown = report.breakdown;
  if (!report.rare_class || breakdown.labels.empty()) return std::nullopt;
  const LabelScores& rare = breakdown.labels.back();
  if (rare.nodes >= kFewPositives) return std::nullopt;
  return fmt::format("Only {} of the {} nodes are \"{}\", so the scores are rough. Hold out more.",
                     rare.nodes, Name(breakdown.split), rare.label);
}

}  // namespace

std::vector<std::string> ModelAdvice(const RunConfig& config, const TrainReport& report,
                                     bool stalled) {
  std::vector<std::string> all;
  if (report.best_epoch == 0) return all;
  for (const auto rule : {NoBetterThanTrivial, NeverPredicted, NothingHeldOut, StillImproving,
                          Overfits, FewPositives}) {
    if (rule == StillImproving && stalled) continue;
    if (Advice advice = rule(config, report)) all.push_back(std::move(*advice));
  }
  return all;
}

}  // namespace sluice
