#include "engine/run/model_advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/run/metrics.h"

namespace sluice {
namespace {

using Advice = std::optional<std::string>;

constexpr double kClearGain = 0.02;  // A share of the way from the trivial score to a perfect one.
constexpr double kOverfitLossRatio = 4;    // The validation loss over the training loss.
constexpr double kOverfitLeastGap = 0.2;   // The difference between those losses.
constexpr double kSuspiciousArea = 0.999;  // A ROC AUC that few forecasts reach.
constexpr uint64_t kFewPositives = 30;

// Whether a ranking of two classes is within two standard errors of chance (Mann and Whitney).
bool RanksByChance(const RunConfig& config, const TrainReport& report) {
  const std::vector<LabelScores>& labels = report.breakdown.labels;
  const auto area = ScoreOf(report.test_scores, std::string(Name(Metric::kRocAuc)));
  if (labels.size() != 2 || !area || (!report.rare_class && !config.typed())) return false;
  const auto common = static_cast<double>(labels.at(0).nodes);
  const auto rare = static_cast<double>(labels.at(1).nodes);
  return *area - 0.5 < 2 * std::sqrt((common + rare + 1) / (12 * common * rare));
}

std::string_view HowToLearn(const RunConfig& config) {
  if (config.in_time()) return "Try a larger --fanout, more --negatives or another --table-lr.";
  if (config.links() && config.options.link.temperature > 0)
    return "Try another --temperature, more --negatives or a larger --dim.";
  if (config.links()) return "Try more --negatives, a larger --dim or another --decoder.";
  if (config.typed()) {
    return "Check that the tables which bear on the labels are within the hops of --fanout, and "
           "that their rows are known by the examples' times.";
  }
  return "Check that the features or the edges bear on the labels, and that each label is on the "
         "right node.";
}

std::string_view HowToHoldOut(const RunConfig& config) {
  if (config.links()) return "Hold out validation links, as --edge-split does.";
  return config.typed() ? "Give the task validation examples, with `split` in the schema."
                        : "Import labelled validation nodes, as --split-ratio does.";
}

std::string_view NounFor(const RunConfig& config) { return config.typed() ? "examples" : "nodes"; }

Advice NoBetterThanTrivial(const RunConfig& config, const TrainReport& report) {
  const auto score = report.test ? report.test : report.epochs.at(report.best_epoch - 1).valid;
  const auto trivial =
      report.test ? ScoreOf(report.trivial.test_scores, report.metric) : report.trivial.valid;
  if (!score || !trivial) return std::nullopt;
  const double perfect = LessIsBetter(config.metric()) ? 0 : 1;
  // Among many nodes a link's scores are all small, so a gain is measured by the trivial score.
  const double room = config.links() ? *trivial : std::abs(perfect - *trivial);
  const double gain = std::abs(perfect - *trivial) - std::abs(perfect - *score);
  if (gain > kClearGain * room && !RanksByChance(config, report)) return std::nullopt;
  return fmt::format(
      "The model is not clearly better than {}: its {} is {:.4g}, against {:.4g}. {}",
      report.trivial.name, report.metric, *score, *trivial, HowToLearn(config));
}

Advice NeverPredicted(const RunConfig& config, const TrainReport& report) {
  const Breakdown& breakdown = report.breakdown;
  if (breakdown.never_predicted == 0) return std::nullopt;
  const auto missed = std::ranges::find_if(
      breakdown.labels, [](const LabelScores& one) { return one.nodes > 0 && one.predicted == 0; });
  if (breakdown.never_predicted == 1 && missed != breakdown.labels.end()) {
    return fmt::format(
        "The model flags nothing as \"{}\", though {} {} {} are. Rank the nodes by the "
        "probability that `predict --scores` gives it, or train with --class-weights balanced.",
        missed->label, missed->nodes, Name(breakdown.split), NounFor(config));
  }
  return fmt::format(
      "The model never predicts {} of the labels that {} {} have. If rare labels matter, train "
      "with --class-weights balanced and --metric macro-f1.",
      breakdown.never_predicted, Name(breakdown.split), NounFor(config));
}

Advice NothingHeldOut(const RunConfig& config, const TrainReport& report) {
  const EpochReport& last = report.epochs.back();
  if (last.valid || last.valid_loss) return std::nullopt;
  return fmt::format(
      "Nothing was validated, so the last epoch's model is kept, and it may overfit. {}",
      HowToHoldOut(config));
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

// A table with no times is known from the start, so a column that was filled in later gives the
// label away.
Advice TooGoodToBeTrue(const RunConfig& config, const TrainReport& report) {
  const auto area = ScoreOf(report.test_scores, std::string(Name(Metric::kRocAuc)));
  if (!config.target || !config.target->info.timed || area.value_or(0) < kSuspiciousArea)
    return std::nullopt;
  return "The model ranks almost perfectly. Check that no column holds what was learnt after its "
         "row's time, and that every table which grows has a `time`.";
}

Advice FewPositives(const RunConfig& config, const TrainReport& report) {
  const Breakdown& breakdown = report.breakdown;
  if (!report.rare_class || breakdown.labels.empty()) return std::nullopt;
  const LabelScores& rare = breakdown.labels.back();
  if (rare.nodes >= kFewPositives) return std::nullopt;
  return fmt::format("Only {} of the {} {} are \"{}\", so the scores are rough. Hold out more.",
                     rare.nodes, Name(breakdown.split), NounFor(config), rare.label);
}

}  // namespace

std::vector<std::string> ModelAdvice(const RunConfig& config, const TrainReport& report,
                                     bool stalled) {
  std::vector<std::string> all;
  if (report.best_epoch == 0) return all;
  for (const auto rule : {NoBetterThanTrivial, NeverPredicted, NothingHeldOut, StillImproving,
                          Overfits, TooGoodToBeTrue, FewPositives}) {
    if (rule == StillImproving && stalled) continue;
    if (Advice advice = rule(config, report)) all.push_back(std::move(*advice));
  }
  return all;
}

}  // namespace sluice
