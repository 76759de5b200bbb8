#include "engine/pipeline/loader.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <thread>
#include <utility>
#include <vector>

#include "engine/pipeline/batch_queue.h"
#include "engine/pipeline/pace.h"
#include "engine/pipeline/row_pass.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

constexpr size_t kMaxRowCounts = 4096;  // The median is over this many batches at most.

// The loading side of one Loader::Run.
class Producer {
 public:
  Producer(const StoredDataset& dataset, const LoaderPlan& plan, Scanner& scanner,
           const BatchSpec& spec, uint64_t first, BatchQueue& queue, Profile& profile)
      : dataset_(dataset),
        plan_(plan),
        scanner_(scanner),
        sampler_(dataset, scanner, spec),
        last_fanout_(spec.fanout.back()),
        unsampled_{first, spec.batches()},
        queue_(queue),
        profile_(profile) {}

  void Run(const std::stop_token& stop) {
    scanner_.StopOn(stop);
    while (unsampled_.size() > 0 || !ahead_.empty()) {
      Window window = Assemble(stop);
      TimeSampling([&] { sampler_.SampleLastHop(window.samples); });
      Gather(window, stop);
    }
    if (!row_counts_.empty()) {
      const auto middle = row_counts_.begin() + (std::ssize(row_counts_) / 2);
      std::ranges::nth_element(row_counts_, middle);
      profile_.rows_per_batch = *middle;
    }
  }

  // Called from the consuming thread.
  void SetComputeSeconds(double for_one_batch) { compute_seconds_ = for_one_batch; }

 private:
  struct Window {
    std::vector<SampledBatch> samples;
    std::vector<BatchCost> costs;
  };

  struct FirstPass {
    double seconds = 0;
    double wait_seconds = 0;
    size_t batches = 0;
  };

  template <typename Work>
  void TimeSampling(const Work& work) {
    const Stopwatch watch;
    const double waited_before = scanner_.stats().wait_seconds;
    work();
    const double waited = scanner_.stats().wait_seconds - waited_before;
    profile_.disk_wait_seconds += waited;
    profile_.sampling_seconds += watch.Seconds() - waited;
  }

  uint64_t TargetBytes() const {
    // With everything in memory a pass costs nothing extra, so loading always overlaps compute.
    double share = 0.5;
    if (!plan_.summary.dataset_fits) {
      share = WindowShare(first_pass_.seconds, first_pass_.wait_seconds,
                          compute_seconds_ * static_cast<double>(first_pass_.batches));
    }
    return static_cast<uint64_t>(static_cast<double>(plan_.window_bytes) * share);
  }

  BatchCost CostOf(const SampledBatch& sample) const {
    const uint64_t rows = sample.frontier.size();
    const BatchCost cost(sample.Charge(),
                         {rows, MostEdges(dataset_.manifest(), rows, last_fanout_)},
                         dataset_.info().feature_dim, plan_.roots);
    if (cost.total() > plan_.window_bytes) {
      Fail(ErrorKind::kDamaged, "{}: has larger degrees than its manifest says; import it again",
           dataset_.folder().string());
    }
    return cost;
  }

  // Takes as many of the next batches as fit, by their real sizes.
  Window Assemble(const std::stop_token& stop) {
    Window window;
    for (uint64_t bytes = 0; window.samples.size() < kMaxWindowBatches;) {
      if (ahead_.empty() && unsampled_.size() == 0) break;
      if (ahead_.empty()) SampleAhead();
      const BatchCost cost = CostOf(ahead_.back());
      bytes += cost.total();
      if (!window.samples.empty() && bytes > TargetBytes()) break;
      queue_.Claim(cost.inner + cost.last_hop, stop);
      window.samples.push_back(std::move(ahead_.back()));
      window.costs.push_back(cost);
      ahead_.pop_back();
    }
    return window;
  }

  void SampleAhead() {
    const Range group{unsampled_.begin,
                      std::min(unsampled_.begin + plan_.lookahead, unsampled_.end)};
    TimeSampling([&] { ahead_ = sampler_.SampleInnerHops(group); });
    std::ranges::reverse(ahead_);
    unsampled_.begin = group.end;
  }

  void Gather(Window& window, const std::stop_token& stop) {
    const RowTable features = RowTable::FeaturesOf(dataset_);
    const size_t row_bytes = Accumulators::RowBytes(features.dim, plan_.roots);
    std::vector<Batch> batches(window.samples.size());
    std::vector<RowRequest> requests;
    for (size_t i = 0; i < batches.size(); ++i) {
      queue_.Claim(window.costs[i].rows, stop);
      Batch& batch = batches[i];
      batch.sample = std::move(window.samples[i]);
      const size_t rows = batch.sample.frontier.size();
      batch.storage = scanner_.resources().memory.Allocate(rows * row_bytes, "a batch's input");
      batch.input = {batch.storage.data(), rows, features.dim, plan_.roots};
      requests.push_back({.keys = batch.sample.keys.span(), .into = batch.input});
    }

    const Stopwatch watch;
    const double waited_before = scanner_.stats().wait_seconds;
    AggregateRows(scanner_, features, EdgeKeys(dataset_.info().nodes), requests, profile_);
    if (first_pass_.batches == 0) {
      first_pass_ = {watch.Seconds(), scanner_.stats().wait_seconds - waited_before,
                     batches.size()};
    }
    profile_.largest_window = std::max<uint64_t>(profile_.largest_window, batches.size());

    for (size_t i = 0; i < batches.size(); ++i) {
      if (row_counts_.size() < kMaxRowCounts) row_counts_.push_back(requests[i].distinct_rows);
      const BatchCost& cost = window.costs[i];
      batches[i].sample.keys = {};
      queue_.Release(cost.last_hop);
      queue_.Push({.batch = std::move(batches[i]), .claimed = cost.inner + cost.rows});
    }
  }

  const StoredDataset& dataset_;
  const LoaderPlan& plan_;
  Scanner& scanner_;
  Sampler sampler_;
  int last_fanout_;
  Range unsampled_;
  BatchQueue& queue_;
  Profile& profile_;

  std::vector<SampledBatch> ahead_;  // Through their inner hops. The next is at the back.
  std::vector<uint64_t> row_counts_;
  FirstPass first_pass_;
  std::atomic<double> compute_seconds_ = 0;
};

}  // namespace

Loader::Loader(const Resources& resources, const StoredDataset& dataset, const LoaderPlan& plan)
    : dataset_(dataset), plan_(plan), scanner_(resources, plan.scan, plan.caching) {}

// The two threads write different members of `profile`.
void Loader::Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume) {
  BatchQueue queue(plan_.window_bytes);
  Producer producer(dataset_, plan_, scanner_, spec, first, queue, profile);
  const std::jthread loading([&](const std::stop_token& stop) {
    try {
      producer.Run(stop);
      queue.Close(nullptr);
    } catch (...) {
      queue.Close(std::current_exception());
    }
  });

  double fastest = 0;  // The batch that the loading thread disturbed least.
  for (Stopwatch watch; std::optional<BatchQueue::Entry> entry = queue.Pop();) {
    profile.starved_seconds += watch.Lap();
    scanner_.resources().monitor.CheckStop();
    consume(entry->batch);
    const double seconds = watch.Lap();
    profile.compute_seconds += seconds;
    fastest = fastest == 0 ? seconds : std::min(fastest, seconds);
    producer.SetComputeSeconds(fastest);
    entry->batch = {};
    queue.Release(entry->claimed);
  }
}

}  // namespace sluice
