#include "engine/infer/event_run.h"

#include <algorithm>

#include "engine/infer/open_run.h"
#include "engine/infer/pair_list.h"

namespace sluice {
namespace {

EventSplits CheckedSplits(const Resources& resources, const RunConfig& config, const Graph& view) {
  std::vector<double> shares = config.options.link.split_ratio;
  if (view.info().digest == config.dataset_digest) return {shares, config.inherited_until};
  MovesInto(resources, view, config.link_ends, config.options.out);
  // A split that the child's task has needs no training links.
  const TaskInfo& task = view.link_view()->task.info;
  if (!shares.empty() && task.valid > 0) shares.at(1) = 0;
  if (!shares.empty() && task.test > 0) shares.at(2) = 0;
  return {shares, config.trained_until};
}

}  // namespace

uint64_t EventRun::Footprint(const RunConfig& config, const Graph& view) {
  return EventLog::Footprint(*view.link_view()) + config.history_shape().tensors().Footprint();
}

uint64_t EventRun::OpeningFootprint(const Graph& view, IoBackend io) {
  return std::max(EventLog::WritingFootprint(*view.link_view()), LeastPairListMemory(view, io));
}

EventRun::EventRun(const Resources& resources, const RunConfig& config, const Graph& view)
    : log_(resources, *view.link_view(), CheckedSplits(resources, config, view)),
      weights_(ReadWeights(resources, config, config.history_shape().tensors())),
      fanout_(config.options.model.fanout.front()) {}

}  // namespace sluice
