// A model's scores in words, for the terminal and for the page of `sluice report` alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sluice/train.h"

namespace sluice::cli {

struct ScoreRow {
  std::string name;  // The score's name: "test accuracy".
  double model = 0;
  std::optional<double> trivial;
  bool chosen = false;  // Whether its metric chose the best epoch.
};

// The best epoch's validation score, and then the test's, with the run's metric first.
std::vector<ScoreRow> ScoreRows(const TrainReport& report);

// A score to four decimals, or in four digits if that would show too few or too many.
std::string FormatScore(double score);

// How the rarer of two classes fares. Empty for other labels.
std::string DescribeRarerClass(const TrainReport& report);
// What the scores omit, in words. Empty if they omit nothing.
std::string DescribeLeftOut(const TrainReport& report);

}  // namespace sluice::cli
