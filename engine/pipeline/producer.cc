#include "engine/pipeline/producer.h"

#include <algorithm>
#include <utility>

#include "engine/pipeline/row_pass.h"
#include "storage/base/fail.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {

Producer::Producer(const StoredDataset& dataset, const LoaderPlan& plan, Scanner& scanner,
                   const BatchSpec& spec, uint64_t first, BatchQueue& queue)
    : dataset_(dataset),
      plan_(plan),
      scanner_(scanner),
      sampler_(dataset, scanner, spec),
      spec_(spec),
      edge_keys_(dataset.info().nodes),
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
    if (!plan_.passes) {
      ++profile.windows;
      ++profile.cached_windows;
    } else {
      Gather(batches, window.costs, stop, profile);
    }
    for (size_t i = 0; i < batches.size(); ++i) {
      const BatchCost& cost = window.costs[i];
      const uint64_t given_back = plan_.pulls ? 0 : cost.last_hop;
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
  if (!plan_.passes) return 0.5;
  const double slack =
      (compute_seconds_ * static_cast<double>(first_pass_.batches)) - first_pass_.seconds;
  return slack <= 0 ? 1 : std::max(0.5, slack / (slack + first_pass_.wait_seconds));
}

BatchCost Producer::CostOf(const SampledBatch& sample) const {
  const BatchCost cost(sample.Charge(),
                       {dataset_.manifest(), sample.frontier.size(), spec_.hops.back()}, plan_);
  if (cost.total() > plan_.most_claimed) {
    Fail(ErrorKind::kDamaged, "{}: has larger degrees than its manifest says; import it again",
         dataset_.folder().string());
  }
  return cost;
}

// Takes as many of the next batches as fit, by their real sizes. It takes whole groups, since the
// consumer gives nothing back while it waits for the rest of one.
Producer::Window Producer::Assemble(const std::stop_token& stop, Profile& profile) {
  Window window;
  for (double bytes = 0; window.samples.size() < RoundDown(kMaxWindowBatches, plan_.group);) {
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
    const auto rest_of_group = static_cast<double>((plan_.group - 1) * plan_.most_claimed);
    const bool between_groups = !window.samples.empty() && window.samples.size() % plan_.group == 0;
    if (between_groups && bytes + rest_of_group > room) break;
    queue_.Claim(cost.inner + cost.last_hop, stop);
    window.samples.push_back(std::move(ahead_.back()));
    window.costs.push_back(cost);
    ahead_.pop_back();
  }
  return window;
}

// If the device is to pull the other rows, the batch's keys must stay as they are.
Producer::Wanted Producer::Sort(Batch& batch) const {
  Wanted wanted{.keys = batch.sample.keys()};
  if (plan_.pulls) {
    wanted.storage =
        scanner_.resources().memory.AllocateArray<uint64_t>(wanted.keys.size(), "sampled edges");
    const auto passed = [&](uint64_t key) {
      return edge_keys_.SourceOf(key) < plan_.first_kept_row;
    };
    wanted.keys = {wanted.storage.begin(),
                   std::ranges::copy_if(wanted.keys, wanted.storage.begin(), passed).out};
  }
  SortKeys(wanted.keys);
  if (!plan_.pulls) batch.input_rows = edge_keys_.CountSources(wanted.keys);
  return wanted;
}

// Each destination meets its edges in the order that it has them, which finds their factors.
void Producer::Weigh(std::span<const Batch> batches, std::span<Wanted> wanted) {
  const Resources& resources = scanner_.resources();
  std::vector<RowList> norms;
  for (Wanted& some : wanted) {
    some.factors = resources.memory.AllocateArray<float>(some.keys.size(), "sampled edges");
    norms.push_back({some.keys, some.factors.data(), edge_keys_.shift()});
  }
  if (spec_.norms != nullptr)
    GatherRows(scanner_, *spec_.norms, sizeof(float), sizeof(float), norms);
  resources.pool.ParallelFor(batches.size(), [&](size_t i, int) {
    const SampledBatch& sample = batches[i].sample;
    const auto next =
        resources.memory.AllocateArray<uint32_t>(sample.scales.size(), "sampled edges");
    std::copy_n(sample.starts.begin(), next.size(), next.begin());
    float* factor = wanted[i].factors.data();
    for (const uint64_t key : wanted[i].keys) {
      const Target target = edge_keys_.TargetOf(key);
      const float own = target.root() ? 1 : sample.factors[next[target.destination()]++];
      *factor = spec_.norms == nullptr ? own : own * *factor;
      ++factor;
    }
  });
}

void Producer::Gather(std::span<Batch> batches, std::span<const BatchCost> costs,
                      const std::stop_token& stop, Profile& profile) {
  const Resources& resources = scanner_.resources();
  const bool has_factors = spec_.hops.back().gathering.has_factors();
  const ScanTimer sorting(scanner_);
  std::vector<Wanted> wanted(batches.size());
  resources.pool.ParallelFor(batches.size(), [&](size_t i, int) { wanted[i] = Sort(batches[i]); });
  if (has_factors) Weigh(batches, wanted);
  sorting.AddTo(profile, &Profile::sampling_seconds);

  std::vector<RowRequest> requests;
  for (size_t i = 0; i < batches.size(); ++i) {
    queue_.Claim(costs[i].rows, stop);
    Accumulators& input = batches[i].input = plan_.input;
    input.rows = batches[i].sample.frontier.size();
    batches[i].storage =
        resources.memory.Allocate(input.rows * input.row_bytes(), "a batch's input");
    input.data = batches[i].storage.data();
    requests.push_back({wanted[i].keys, input, wanted[i].factors.data(), has_factors ? 1U : 0U});
  }
  const ScanTimer pass(scanner_);
  AggregateRows(scanner_, RowTable::FeaturesOf(dataset_), edge_keys_, requests, profile);
  if (first_pass_.batches == 0) first_pass_ = {pass.Seconds(), pass.WaitSeconds(), batches.size()};
  if (plan_.pulls) return;
  for (Batch& batch : batches) {
    batch.sample.key_storage = {};
    batch.sample.key_count = 0;
    batch.sample.starts = {};
    batch.sample.factors = {};
  }
}

}  // namespace sluice
