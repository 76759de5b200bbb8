#include "engine/rows/window_source.h"

#include <algorithm>
#include <utility>

namespace sluice {

void WindowSource::StartWindow() {
  if (!context_.plan.overlaps) context_.sink.queue.memory().AwaitIdle(context_.sink.stop);
  admitted_.clear();
  bytes_ = 0;
}

uint64_t WindowSource::Lookahead(size_t admitted, uint64_t /*left*/) {
  return admitted < context_.plan.most_batches ? context_.plan.lookahead : 0;
}

// A window takes whole groups, since the consumer frees nothing while it waits for the rest of one.
bool WindowSource::Admit(const Batch& batch, size_t admitted) {
  const WindowPlan& plan = context_.plan;
  if (admitted == plan.most_batches) return false;
  const BatchCost cost = context_.CostOf(batch);
  const uint64_t with_group = bytes_ + cost.total() + ((plan.group - 1) * plan.batch_bytes);
  const bool full = static_cast<double>(with_group) > Share() * static_cast<double>(plan.bytes);
  if (full && !plan.fixed && admitted > 0 && admitted % plan.group == 0) return false;
  admitted_.push_back({cost, context_.sink.Acquire(cost.inner + cost.last_hop)});
  bytes_ += cost.total();
  return true;
}

void WindowSource::AllocateSums(std::span<Batch> window) {
  for (size_t i = 0; i < window.size(); ++i) {
    admitted_[i].permit.Merge(context_.sink.Acquire(admitted_[i].cost.sums));
    window[i].input().AllocateSums(context_.resources().memory, context_.plan.input);
  }
}

void WindowSource::Fill(std::span<Batch> window) {
  Profile& profile = context_.sink.profile;
  profile.largest_window = std::max<uint64_t>(profile.largest_window, window.size());
  Gather(window);
  for (size_t i = 0; i < window.size(); ++i) {
    auto& [cost, permit] = admitted_[i];
    if (!context_.plan.pulls) {
      window[i].input().DropEdges();
      permit.Release(cost.last_hop);
    }
    context_.sink.queue.Push(std::move(permit), std::move(window[i]));
  }
}

}  // namespace sluice
