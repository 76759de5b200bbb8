// The command that scores a run, with no training.
#include "tools/cli/commands.h"
#include "tools/cli/scores.h"

namespace sluice::cli {
namespace {

// The scores have the keys that `train` gives them, whichever split they are of.
void DescribeEvaluation(const EvaluateReport& report, Result& result) {
  TrainReport scored;
  scored.metric = report.metric;
  if (report.scores.contains(report.metric)) scored.test = report.scores.at(report.metric);
  scored.test_scores = report.scores;
  scored.trivial = report.trivial;
  scored.breakdown = report.breakdown;
  scored.rare_class = report.rare_class;
  Result as_train;
  Describe(scored, as_train);
  const std::string_view split = Name(report.breakdown.split);
  result.json = {{"split", split}, {"examples", report.examples}, {"left_out", report.left_out}};
  for (const char* key : {"metric", "test", "test_scores", "trivial", "breakdown", "rare_class"})
    if (as_train.json.contains(key)) result.json[key] = as_train.json[key];

  result.Line("examples", FormatCount(report.examples));
  if (report.left_out > 0)
    result.Line("not scored", FormatCount(report.left_out) + ", which the run has trained on");
  const TrivialAnswer& trivial = report.trivial;
  for (const bool chosen : {true, false}) {
    for (const auto& [name, score] : report.scores) {
      if ((name == report.metric) != chosen) continue;
      result.Line(fmt::format("{} {} ", split, name),
                  trivial.test_scores.contains(name)
                      ? fmt::format("{:<10}{} gets {}", FormatScore(score), trivial.name,
                                    FormatScore(trivial.test_scores.at(name)))
                      : FormatScore(score));
    }
  }
  if (const std::string text = DescribeRarerClass(scored); !text.empty())
    result.Line("rarer class", text);
}

}  // namespace

Result Evaluate(Invocation& invocation) {
  Path run;
  EvaluateOptions options;
  invocation.flags().Require(PathFlag("RUN", run, "From `sluice train`"));
  invocation.flags().Add(FlagsOf(options));
  invocation.AddDeviceFlags();
  const EvaluateReport report = invocation.Start().Evaluate(run, options, invocation.hooks());
  Result result;
  DescribeEvaluation(report, result);
  Result profile;
  Describe(report.profile, profile);
  result.json.update(profile.json);
  invocation.AddCost(result);
  Describe(report.plan, /*show=*/false, result);
  return result;
}

}  // namespace sluice::cli
