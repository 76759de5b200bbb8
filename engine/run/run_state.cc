#include "engine/run/run_state.h"

#include "engine/run/model_advice.h"

namespace sluice {

TrainReport ReportOf(const RunConfig& config, const RunProgress& progress,
                     std::string weights_digest) {
  TrainReport report{
      .epochs = progress.epochs,
      .metric = config.metric_name(),
      .best_epoch = progress.best_epoch,
      .test = ScoreOf(progress.test, config.metric_name()),
      .test_scores = progress.test,
      .weights_digest = progress.table_digest.empty()
                            ? std::move(weights_digest)
                            : HexDigest(Hash(BytesOf(weights_digest + progress.table_digest))),
      .trivial = progress.trivial,
      .breakdown = progress.breakdown,
      .rare_class = progress.rare_class,
      .valid_left_out = progress.left_out[0],
      .test_left_out = progress.left_out[1]};
  if (progress.finished) report.advice = ModelAdvice(config, report, progress.stalled);
  return report;
}

}  // namespace sluice
