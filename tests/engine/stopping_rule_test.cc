#include "engine/train/stopping_rule.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace sluice::test {
namespace {

struct Ending {
  uint32_t epochs = 0;
  uint32_t best = 0;

  bool operator==(const Ending&) const = default;
};

// `curve` gives the figures of each epoch, from 1.
Ending EndOf(const TrainOptions& options, uint64_t steps,
             const std::function<EpochReport(double)>& curve, Metric metric = Metric::kAccuracy) {
  StoppingRule rule(options, metric, steps);
  Ending end;
  while (end.epochs < rule.most_epochs() && !rule.Stalled(end.best)) {
    const EpochReport epoch = curve(++end.epochs);
    if (end.best == 0 || rule.Beats(epoch, curve(end.best))) end.best = end.epochs;
    rule.Observe(epoch);
  }
  return end;
}

EpochReport PeaksAtTen(double epoch) { return {.valid = 0.9 - (std::abs(epoch - 10) / 1000 * 5)}; }
EpochReport AlwaysRises(double epoch) { return {.valid = std::pow(1.01, epoch)}; }

TEST(StoppingRule, PatienceAndTheBoundFollowTheStepsInAnEpoch) {
  EXPECT_EQ(EndOf({}, 1, PeaksAtTen), (Ending{60, 10}));
  EXPECT_EQ(EndOf({}, 30, PeaksAtTen), (Ending{20, 10}));
  EXPECT_EQ(EndOf({}, 5000, PeaksAtTen), (Ending{13, 10}));
  EXPECT_EQ(EndOf({}, 1, AlwaysRises).epochs, 1000);
  EXPECT_EQ(EndOf({}, 120, AlwaysRises).epochs, 250);
  EXPECT_EQ(EndOf({}, 5000, AlwaysRises).epochs, 30);
}

TEST(StoppingRule, GivenEpochsAndPatienceAreObeyed) {
  EXPECT_EQ(EndOf({.epochs = 200}, 5000, PeaksAtTen), (Ending{200, 10}));
  EXPECT_EQ(EndOf({.epochs = 200, .patience = 7}, 1, PeaksAtTen), (Ending{17, 10}));
  EXPECT_EQ(EndOf({.patience = 7}, 1, PeaksAtTen), (Ending{17, 10}));
  EXPECT_EQ(EndOf({.epochs = 9, .patience = 2}, 1, [](double) { return EpochReport{.loss = 1}; }),
            (Ending{9, 9}));
}

TEST(StoppingRule, AFallingLossCarriesTrainingOverAFlatScore) {
  const auto slow_start = [](double epoch) {
    return EpochReport{.valid = epoch < 20 ? 0.7 : 0.9,
                       .valid_loss = 1 - (std::min(epoch, 25.0) / 50)};
  };
  EXPECT_EQ(EndOf({}, 5000, slow_start), (Ending{28, 25}));
  EXPECT_EQ(EndOf({.epochs = 28}, 5000, slow_start), (Ending{28, 20}));
}

TEST(StoppingRule, GainsThatDwindleAwayDoNotCount) {
  const auto halves = [](double epoch) { return EpochReport{.valid = 5e6 * std::exp2(-epoch)}; };
  EXPECT_EQ(EndOf({}, 5000, halves, Metric::kRmse), (Ending{15, 15}));
}

TEST(StoppingRule, WithoutValidationTheTrainingLossDecidesAndTheLastEpochIsKept) {
  const auto levels = [](double epoch) { return EpochReport{.loss = std::max(8 - epoch, 1.0)}; };
  EXPECT_EQ(EndOf({}, 30, levels), (Ending{17, 17}));
}

TEST(StoppingRule, TheLossChoosesWhereTheScoreIsUndefined) {
  const auto dips = [](double epoch) { return EpochReport{.valid_loss = 1 + std::abs(epoch - 4)}; };
  EXPECT_EQ(EndOf({}, 5000, dips), (Ending{7, 4}));
}

}  // namespace
}  // namespace sluice::test
