#include "engine/pipeline/producer.h"

#include <algorithm>
#include <utility>

#include "engine/pipeline/row_pass.h"
#include "storage/base/fail.h"
#include "storage/sort/key_sort.h"

namespace sluice {

Producer::Producer(const StoredDataset& dataset, const LoaderPlan& plan, Scanner& scanner,
                   const BatchSpec& spec, uint64_t first, BatchQueue& queue)
    : dataset_(dataset),
      plan_(plan),
      scanner_(scanner),
      sampler_(dataset, scanner, spec),
      last_fanout_(spec.fanout.back()),
      unsampled_{first, spec.batches()},
      queue_(queue) {}

void Producer::Run(const std::stop_token& stop, Profile& profile) {
  while (unsampled_.size() > 0 || !ahead_.empty()) {
    Window window = Assemble(stop, profile);
    const ScanTimer timer(scanner_);
    sampler_.SampleLastHop(window.samples);
    timer.AddTo(profile, &Profile::sampling_seconds);

    std::vector<Batch> batches;
    batches.reserve(window.samples.size());
    for (SampledBatch& sample : window.samples) batches.push_back({.sample = std::move(sample)});
    profile.largest_window = std::max<uint64_t>(profile.largest_window, batches.size());
    if (plan_.resident) {
      ++profile.windows;
      ++profile.cached_windows;
    } else {
      Gather(batches, window.costs, stop, profile);
    }
    for (size_t i = 0; i < batches.size(); ++i) {
      const BatchCost& cost = window.costs[i];
      const uint64_t given_back = plan_.resident ? 0 : cost.last_hop;
      queue_.Release(given_back);
      queue_.Push({.batch = std::move(batches[i]), .claimed = cost.total() - given_back});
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
  if (plan_.resident) return 0.5;
  const double slack =
      (compute_seconds_ * static_cast<double>(first_pass_.batches)) - first_pass_.seconds;
  return slack <= 0 ? 1 : std::max(0.5, slack / (slack + first_pass_.wait_seconds));
}

BatchCost Producer::CostOf(const SampledBatch& sample) const {
  const uint64_t rows = sample.frontier.size();
  BatchCost cost(sample.Charge(), {rows, MostEdges(dataset_.manifest(), rows, last_fanout_)},
                 dataset_.info().feature_dim, plan_.roots);
  if (plan_.resident) cost.rows = 0;  // The consumer fills one batch at a time.
  if (cost.total() > plan_.window_bytes) {
    Fail(ErrorKind::kDamaged, "{}: has larger degrees than its manifest says; import it again",
         dataset_.folder().string());
  }
  return cost;
}

// Takes as many of the next batches as fit, by their real sizes.
Producer::Window Producer::Assemble(const std::stop_token& stop, Profile& profile) {
  Window window;
  for (double bytes = 0; window.samples.size() < kMaxWindowBatches;) {
    if (ahead_.empty()) {
      if (unsampled_.size() == 0) break;
      const uint64_t end = std::min(unsampled_.begin + plan_.lookahead, unsampled_.end);
      const ScanTimer timer(scanner_);
      ahead_ = sampler_.SampleInnerHops({std::exchange(unsampled_.begin, end), end});
      timer.AddTo(profile, &Profile::sampling_seconds);
      std::ranges::reverse(ahead_);
    }
    const BatchCost cost = CostOf(ahead_.back());
    bytes += static_cast<double>(cost.total());
    const double room = WindowShare() * static_cast<double>(plan_.window_bytes);
    if (!window.samples.empty() && bytes > room) break;
    queue_.Claim(cost.inner + cost.last_hop, stop);
    window.samples.push_back(std::move(ahead_.back()));
    window.costs.push_back(cost);
    ahead_.pop_back();
  }
  return window;
}

void Producer::Gather(std::span<Batch> batches, std::span<const BatchCost> costs,
                      const std::stop_token& stop, Profile& profile) {
  const Resources& resources = scanner_.resources();
  const RowTable features = RowTable::FeaturesOf(dataset_);
  const EdgeKeys edge_keys(dataset_.info().nodes);
  const ScanTimer sorting(scanner_);
  resources.pool.ParallelFor(batches.size(), [&](size_t i, int) {
    SortKeys(batches[i].sample.keys.span());
    batches[i].input_rows = edge_keys.CountSources(batches[i].sample.keys.span());
  });
  sorting.AddTo(profile, &Profile::sampling_seconds);

  std::vector<RowRequest> requests;
  for (size_t i = 0; i < batches.size(); ++i) {
    queue_.Claim(costs[i].rows, stop);
    batches[i].AllocateInput(resources.memory, features.dim, plan_.roots);
    requests.push_back({.keys = batches[i].sample.keys.span(), .into = batches[i].input});
  }
  const ScanTimer pass(scanner_);
  AggregateRows(scanner_, features, edge_keys, requests, profile);
  if (first_pass_.batches == 0) first_pass_ = {pass.Seconds(), pass.WaitSeconds(), batches.size()};
  for (Batch& batch : batches) batch.sample.keys = {};
}

}  // namespace sluice
