// The time at which a typed run predicts a node, where no split or list gives one.
#pragma once

#include <optional>
#include <string_view>

#include "engine/infer/open_run.h"
#include "engine/run/typed_run.h"

namespace sluice {

// A time that the user gives for a task whose times have that style. Errors call it `what`.
Time ParseAt(std::string_view at, const TimeStyle& style, std::string_view what);

class PredictionTime {
 public:
  // For the nodes of `set`, in the graph that `run` is bound to.
  PredictionTime(const RunConfig& config, const TypedRun& run, const Graph& graph, NodeSetId set);

  bool timed() const { return task_.info.timed; }  // Whether the run's task has times.
  const TimeStyle& style() const { return task_.time_style; }

  // The time of every node, given the user's `at`, which may be empty and is called `what` in
  // errors. Nothing if each node is predicted at its own time. kEndOfTime if no time matters.
  std::optional<Time> For(std::string_view at, std::string_view what) const;

  // Throws kUsage, naming `what`, unless the task has times.
  void RequireTimes(std::string_view what) const;

 private:
  TargetTask task_;
  bool own_times_;
  Time latest_;
};

}  // namespace sluice
