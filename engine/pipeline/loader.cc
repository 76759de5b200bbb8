#include "engine/pipeline/loader.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "engine/pipeline/producer.h"
#include "storage/base/stopwatch.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr size_t kCountedBatches = 9;  // For Profile::rows_per_batch.

}  // namespace

Loader::Loader(const Resources& resources, const StoredDataset& dataset, const LoaderPlan& plan)
    : dataset_(dataset), plan_(plan), scanner_(resources, plan.scan, plan.caching) {}

// The two threads never write the same member of `profile` at once: gather_seconds belongs to this
// one if the features are resident, and to the other if not.
void Loader::Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume) {
  if (plan_.resident && !resident_) {
    const ScanTimer timer(scanner_);
    resident_.emplace(scanner_, RowTable::FeaturesOf(dataset_), plan_.roots);
    timer.AddTo(profile, &Profile::gather_seconds);
  }
  BatchQueue queue(plan_.window_bytes);
  Producer producer(dataset_, plan_, scanner_, spec, first, queue);
  const std::jthread loading([&](const std::stop_token& stop) {
    scanner_.StopOn(stop);
    try {
      producer.Run(stop, profile);
      queue.Close(nullptr);
    } catch (...) {
      queue.Close(std::current_exception());
    }
  });

  std::vector<uint64_t> row_counts;
  double fastest = 0;  // The batch that the loading thread disturbed least.
  for (Stopwatch watch; std::optional<BatchQueue::Entry> entry = queue.Pop();) {
    profile.starved_seconds += watch.Lap();
    scanner_.resources().monitor.CheckStop();
    const bool counted = row_counts.size() < kCountedBatches;
    if (resident_) {
      Pull(*resident_, entry->batch, counted);
      profile.gather_seconds += watch.Lap();
    }
    if (counted) row_counts.push_back(entry->batch.input_rows);
    consume(entry->batch);
    const double seconds = watch.Lap();
    profile.compute_seconds += seconds;
    fastest = fastest == 0 ? seconds : std::min(fastest, seconds);
    producer.SetComputeSeconds(fastest);
    entry->batch = {};
    queue.Release(entry->claimed);
  }
  std::ranges::sort(row_counts);
  if (!row_counts.empty()) profile.rows_per_batch = row_counts[row_counts.size() / 2];
}

void Loader::Pull(const ResidentRows& features, Batch& batch, bool count_rows) const {
  const EdgeKeys edge_keys(dataset_.info().nodes);
  const std::span<uint64_t> keys = batch.sample.keys.span();
  batch.AllocateInput(scanner_.resources().memory, dataset_.info().feature_dim, plan_.roots);
  features.Aggregate(edge_keys, keys, batch.input);
  if (count_rows) {
    SortKeys(keys);
    batch.input_rows = edge_keys.CountSources(keys);
  }
}

}  // namespace sluice
