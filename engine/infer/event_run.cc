#include "engine/infer/event_run.h"

#include <algorithm>

#include "engine/infer/open_run.h"
#include "engine/infer/pair_list.h"

namespace sluice {
namespace {

EventSplits CheckedSplits(const Resources& resources, const RunConfig& config, const Graph& view) {
  const std::vector<double>& shares = config.options.link.split_ratio;
  if (view.info().digest == config.dataset_digest) return {shares, config.inherited_until};
  MovesInto(resources, view, config.link_ends, config.options.out);
  return {shares, config.trained_until};
}

}  // namespace

uint64_t EventRun::Footprint(const RunConfig& config, const Graph& view) {
  return EventLog::Footprint(*view.link_view()) + config.history_shape().tensors().Footprint();
}

uint64_t EventRun::OpeningFootprint(const Graph& view, IoBackend io) {
  return std::max(EventLog::kWritingBytes, LeastPairListMemory(view, io));
}

EventRun::EventRun(const Resources& resources, const RunConfig& config, const Graph& view)
    : log_(resources, *view.link_view(), CheckedSplits(resources, config, view)),
      weights_(ReadWeights(resources, config, config.history_shape().tensors())),
      fanout_(config.options.model.fanout.front()) {}

}  // namespace sluice
