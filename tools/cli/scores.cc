#include "tools/cli/scores.h"

#include <fmt/format.h>

#include <cmath>

#include "tools/cli/result.h"
#include "tools/cli/terminal.h"

namespace sluice::cli {
namespace {

Json OrNull(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

std::optional<double> Lookup(const std::map<std::string, double>& scores, const std::string& name) {
  const auto found = scores.find(name);
  return found == scores.end() ? std::nullopt : std::optional(found->second);
}

// The probability above which a node is given the rare class.
double ThresholdOf(const RareClass& rare) { return 1 / (1 + std::exp(-double{rare.margin})); }

Json BreakdownJson(const Breakdown& breakdown) {
  Json labels = Json::array();
  for (const LabelScores& one : breakdown.labels) {
    Json& json = labels.emplace_back(Json{{"label", one.label}, {"nodes", one.nodes}});
    if (one.scores.contains("recall")) json["predicted"] = one.predicted;
    json.update(Json(one.scores));
  }
  return {{"split", Name(breakdown.split)},
          {"labels", std::move(labels)},
          {"other_labels", breakdown.other_labels},
          {"never_predicted", breakdown.never_predicted},
          {"confusion", breakdown.confusion}};
}

void AddJson(const TrainReport& report, Json& json) {
  Json epochs = Json::array();
  Json valid_losses = Json::array();
  for (const EpochReport& epoch : report.epochs) {
    epochs.push_back(
        {{"seconds", epoch.seconds}, {"loss", epoch.loss}, {"valid", OrNull(epoch.valid)}});
    valid_losses.push_back(OrNull(epoch.valid_loss));
  }
  const TrivialAnswer& trivial = report.trivial;
  json.update({{"epochs", std::move(epochs)},
               {"valid_losses", std::move(valid_losses)},
               {"metric", report.metric},
               {"best_epoch", report.best_epoch},
               {"test", OrNull(report.test)},
               {"test_scores", report.test_scores}});
  if (!trivial.name.empty()) {
    json["trivial"] = {{"name", trivial.name},
                       {"valid", OrNull(trivial.valid)},
                       {"test", OrNull(Lookup(trivial.test_scores, report.metric))},
                       {"test_scores", trivial.test_scores}};
  }
  if (!report.breakdown.labels.empty()) json["breakdown"] = BreakdownJson(report.breakdown);
  if (const auto& rare = report.rare_class)
    json["rare_class"] = {{"label", rare->label}, {"threshold", ThresholdOf(*rare)}};
  json.update({{"left_out", {{"valid", report.valid_left_out}, {"test", report.test_left_out}}},
               {"advice", report.advice},
               {"weights_digest", report.weights_digest}});
}

}  // namespace

std::vector<ScoreRow> ScoreRows(const TrainReport& report) {
  std::vector<ScoreRow> rows;
  if (report.best_epoch == 0) return rows;
  if (const std::optional<double> valid = report.epochs.at(report.best_epoch - 1).valid)
    rows.push_back({"valid " + report.metric, *valid, report.trivial.valid, true});
  for (const bool chosen : {true, false}) {
    for (const auto& [name, score] : report.test_scores) {
      if ((name == report.metric) == chosen)
        rows.push_back({"test " + name, score, Lookup(report.trivial.test_scores, name), chosen});
    }
  }
  return rows;
}

std::string FormatScore(double score) {
  if (score == 0 || (score >= 0.01 && score < 10)) return fmt::format("{:.4f}", score);
  return score >= 1000 && score < 1e9 ? fmt::format("{:.0f}", score) : fmt::format("{:.4g}", score);
}

std::string DescribeRarerClass(const TrainReport& report) {
  const Breakdown& breakdown = report.breakdown;
  if (breakdown.confusion.size() != 2 || breakdown.labels.size() != 2) return "";
  const LabelScores& rarer = breakdown.labels.back();
  return fmt::format(
      "\"{}\" is predicted above a probability of {:.3g}: for {} {} nodes, with precision {} and "
      "recall {}",
      rarer.label, ThresholdOf(report.rare_class.value_or(RareClass())),
      FormatCount(rarer.predicted), Name(breakdown.split),
      FormatScore(Lookup(rarer.scores, "precision").value_or(0)),
      FormatScore(Lookup(rarer.scores, "recall").value_or(0)));
}

std::string DescribeLeftOut(const TrainReport& report) {
  if (report.valid_left_out + report.test_left_out == 0) return "";
  return fmt::format("{} of validation and {} of the test, which --init-from has trained on",
                     FormatCount(report.valid_left_out), FormatCount(report.test_left_out));
}

void Describe(const TrainReport& report, Result& result) {
  AddJson(report, result.json);
  if (report.best_epoch > 0)
    result.Line("best epoch", fmt::format("{} of {}", report.best_epoch, report.epochs.size()));
  for (const ScoreRow& row : ScoreRows(report)) {
    result.Line(row.name + " ", row.trivial
                                    ? fmt::format("{:<10}{} gets {}", FormatScore(row.model),
                                                  report.trivial.name, FormatScore(*row.trivial))
                                    : FormatScore(row.model));
  }
  if (const std::string text = DescribeRarerClass(report); !text.empty())
    result.Line("rarer class", text);
  if (const std::string text = DescribeLeftOut(report); !text.empty())
    result.Line("not scored", text);
  for (const std::string& advice : report.advice) result.Line("advice", advice);
  result.Line("weights digest", report.weights_digest);
}

}  // namespace sluice::cli
