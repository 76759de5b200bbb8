#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "engine/batch/batch_spec.h"
#include "engine/link/link_splits.h"
#include "engine/serve/budget_advice.h"
#include "engine/serve/held_parts.h"
#include "net/rpc/server.h"

namespace sluice {

// Answers calls for sampled batches. A call says all that decides them, so one server can serve any
// number of runs at once.
class SampleService {
 public:
  // The memory that the service takes besides the bytes that it is given to sample in.
  static constexpr uint64_t kFootprint = MiB(4);

  // `parts` may be null. `advice` is for the bytes to sample in.
  SampleService(const Resources& resources, const Graph& dataset, HeldParts* parts,
                ScannerPool& scanners, uint64_t bytes, BudgetAdvice advice)
      : resources_(resources),
        dataset_(dataset),
        parts_(parts),
        scanners_(scanners),
        semaphore_(bytes),
        advice_(std::move(advice)) {}

  // Thread-safe.
  void Answer(const SampleCall& call, Caller& caller);

  uint64_t batches_sent() const { return batches_sent_; }

 private:
  // The data set as some calls see it, and what has been derived from that.
  struct View {
    std::optional<LinkChoice> choice;
    std::optional<LinkSplits> links;
    std::array<std::optional<Graph>, 2> with_norms;  // Norms without the edges' weights, and with.
    std::optional<Graph> with_reverses;
    Reservation layout_claim;
    std::optional<PartLayout> layout;  // Made for the first call that mixes parts.
  };

  void AnswerTyped(const SampleCall& call, Caller& caller);
  // How many of the call's batches to answer with, if each takes that many bytes.
  uint64_t BatchesAtOnce(const SampleCall& call, uint64_t each) const;
  std::shared_ptr<View> ViewOf(const SampleCall& call, const std::stop_token& stop);
  const Graph& DatasetOf(const View& view) const {
    return view.links ? view.links->graph() : dataset_;
  }
  BatchSpec SpecOf(const SampleCall& call, const View& view) const;
  // Where the parts lie among the seeds of `spec`, which are the view's training examples.
  const PartLayout& LayoutOf(const BatchSpec& spec, View& view, const std::stop_token& stop);
  uint64_t BatchBytes(const BatchSpec& spec, const Graph& dataset) const;
  // The view's graph, with the norms or the reverses that `aggregation` needs.
  const Graph& GraphFor(const Aggregation& aggregation, View& view, const std::stop_token& stop);

  const Resources& resources_;
  const Graph& dataset_;
  HeldParts* parts_;
  ScannerPool& scanners_;
  Semaphore semaphore_;
  BudgetAdvice advice_;
  std::mutex views_mutex_;
  std::shared_ptr<View> whole_ = std::make_shared<View>();
  std::deque<std::shared_ptr<View>> link_views_;  // The few that were made last.
  std::atomic<uint64_t> batches_sent_ = 0;
};

}  // namespace sluice
