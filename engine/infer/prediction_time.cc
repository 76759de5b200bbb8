#include "engine/infer/prediction_time.h"

#include "storage/base/fail.h"
#include "storage/schema/times.h"

namespace sluice {

Time ParseAt(std::string_view at, const TimeStyle& style, std::string_view what) {
  const Time time = ParseGivenTime(at, style, what);
  // A year alone would pass for some seconds after the start of 1970.
  if (!style.numbers && IsNumericTime(Cell::Text(at), style)) {
    Fail(ErrorKind::kInput,
         "{} is {}, a number, and the task's times are dates; write it as 2026-10-01 or "
         "2026-10-01T09:30:00Z",
         what, Quote(at));
  }
  return time;
}

PredictionTime::PredictionTime(const RunConfig& config, const TypedRun& run, const Graph& graph,
                               NodeSetId set)
    : task_(TargetOf(config)),
      own_times_(run.encoders().own_times && set == run.sampling().seeds),
      latest_(timed() && graph.latest_time() != kAlways ? graph.latest_time() : kEndOfTime) {}

std::optional<Time> PredictionTime::For(std::string_view at, std::string_view what) const {
  if (at.empty()) return own_times_ ? std::nullopt : std::optional(latest_);
  RequireTimes(what);
  return ParseAt(at, style(), what);
}

void PredictionTime::RequireTimes(std::string_view what) const {
  if (timed()) return;
  Fail(ErrorKind::kUsage,
       "{} is for a task with times. \"{}\" has none, so its model has learnt from all rows at "
       "once; give the task a `time`, and train again",
       what, task_.info.name);
}

}  // namespace sluice
