#include "engine/pipeline/producer.h"

#include <algorithm>
#include <utility>

#include "engine/remote/row_fetcher.h"
#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"
#include "storage/base/fail.h"

namespace sluice {

Producer::Producer(const Graph& dataset, const LoaderPlan& plan, Scanner& scanner,
                   const BatchSpec& spec, uint64_t first, RowFetcher* fetcher)
    : dataset_(dataset),
      plan_(plan),
      scanner_(scanner),
      sampler_(dataset, scanner, spec),
      spec_(spec),
      edge_keys_(dataset.info().nodes),
      ahead_(sampler_, {first, spec.batches()}, plan.lookahead),
      fetcher_(fetcher) {}

void Producer::Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) {
  while (!ahead_.done()) {
    if (!plan_.overlaps) queue.AwaitIdle(stop);
    Window window = Assemble(queue, stop, profile);
    const ScanTimer timer(scanner_);
    sampler_.SampleLastHop(window.samples);
    timer.AddTo(profile, &Profile::sampling_seconds);

    std::vector<Batch> batches;
    batches.reserve(window.samples.size());
    for (SampledBatch& sample : window.samples) batches.push_back({.sample = std::move(sample)});
    profile.largest_window = std::max<uint64_t>(profile.largest_window, batches.size());
    if (!plan_.passes) {
      ++profile.windows;
      ++profile.cached_windows;
    } else {
      Gather(queue, batches, window.costs, stop, profile);
    }
    for (size_t i = 0; i < batches.size(); ++i) {
      const BatchCost& cost = window.costs[i];
      if (!plan_.pulls) DropLastHop(batches[i].sample);
      const uint64_t given_back = plan_.pulls ? 0 : cost.last_hop;
      queue.Release(given_back);
      queue.Push({.batch = std::move(batches[i]), .claimed = cost.total() - given_back});
    }
  }
}

// The share of the window memory that the next window takes.
//
// A window that takes all of it needs the fewest passes, but its pass cannot start until the last
// window is consumed, and the processor idles whenever the pass waits for the disk. A smaller one
// starts while compute still has batches. With P the seconds of a full window's pass, I the part
// spent waiting, and C the compute on its batches, a window of share s takes the longer of
//
//   P + (2s - 1) C    (its pass, and the compute that cannot overlap it)   and
//   s (P - I + C)     (all its work, if the processor never idles).
//
// For each batch, the first falls as s falls only if C > P, and the two meet at the share below.
double Producer::WindowShare() const {
  if (!plan_.passes || fetcher_ != nullptr) return 0.5;
  const double slack =
      (compute_seconds_ * static_cast<double>(first_pass_.batches)) - first_pass_.seconds;
  return slack <= 0 ? 1 : std::max(0.5, slack / (slack + first_pass_.wait_seconds));
}

// Takes as many of the next batches as fit, by their real sizes. It takes whole groups, since the
// consumer gives nothing back while it waits for the rest of one.
Producer::Window Producer::Assemble(BatchQueue& queue, const std::stop_token& stop,
                                    Profile& profile) {
  Window window;
  for (double bytes = 0; !ahead_.done() && window.samples.size() < plan_.most_window;) {
    const ScanTimer timer(scanner_);
    const BatchCost cost = CostOf(dataset_, spec_, plan_, ahead_.Peek());
    timer.AddTo(profile, &Profile::sampling_seconds);
    bytes += static_cast<double>(cost.total());
    const double room = WindowShare() * static_cast<double>(plan_.window_bytes);
    const auto rest_of_group = static_cast<double>((plan_.group - 1) * plan_.most_claimed);
    const bool between_groups = !window.samples.empty() && window.samples.size() % plan_.group == 0;
    if (between_groups && bytes + rest_of_group > room) break;
    queue.Claim(cost.inner + cost.last_hop, stop);
    window.samples.push_back(ahead_.Take());
    window.costs.push_back(cost);
  }
  return window;
}

void Producer::Gather(BatchQueue& queue, std::span<Batch> batches, std::span<const BatchCost> costs,
                      const std::stop_token& stop, Profile& profile) {
  const ScanTimer sorting(scanner_);
  std::vector<SortedEdges> sorted;
  if (fetcher_ != nullptr && fetcher_->sums()) {
    CompleteEdgeWeights(scanner_, batches, spec_, edge_keys_);
  } else {
    // If the device is to pull the other rows, the batches' keys must stay as they are.
    sorted = SortLastHop(scanner_, batches, spec_, edge_keys_,
                         plan_.pulls ? std::optional(plan_.first_kept_row) : std::nullopt);
  }
  sorting.AddTo(profile, &Profile::sampling_seconds);

  std::vector<RowRequest> requests;
  for (size_t i = 0; i < batches.size(); ++i) {
    queue.Claim(costs[i].rows, stop);
    AllocateInput(scanner_.resources().memory, plan_.input, batches[i]);
    if (!sorted.empty())
      requests.push_back(RequestFor(batches[i], sorted[i].keys, sorted[i].edge_weights));
  }
  const ScanTimer pass(scanner_);
  if (fetcher_ == nullptr) {
    AggregateRows(scanner_, RowTable::FeaturesOf(dataset_), edge_keys_, requests, profile);
  } else {
    fetcher_->Fill(batches, requests, {}, stop);
    pass.AddTo(profile, &Profile::gather_seconds);
    ++profile.windows;
  }
  if (first_pass_.batches == 0) first_pass_ = {pass.Seconds(), pass.WaitSeconds(), batches.size()};
}

}  // namespace sluice
