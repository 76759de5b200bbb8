#include "engine/pipeline/loader.h"

#include <algorithm>
#include <future>
#include <thread>

#include "engine/pipeline/producer.h"
#include "storage/base/stopwatch.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr size_t kCountedBatches = 9;  // For Profile::rows_per_batch.

}  // namespace

Loader::Loader(const Resources& resources, const StoredDataset& dataset, DeviceSpan devices,
               const LoaderPlan& plan)
    : dataset_(dataset),
      devices_(devices),
      plan_(plan),
      scanner_(resources, plan.scan, plan.caching) {
  for (const auto& device : devices) uploaders_.emplace_back(resources.memory, *device);
}

void Loader::KeepRows(const BatchSpec& spec, Profile& profile) {
  const Resources& resources = scanner_.resources();
  const ScanTimer timer(scanner_);
  const Range rows{plan_.first_kept_row, dataset_.info().nodes};
  const RowKeeper keeper(RowTable::FeaturesOf(dataset_), plan_.input, spec.norms != nullptr);
  const auto scan = [&](const BlockFile& table, const ByteSink& sink) {
    ScanBytes(scanner_, table, {table.bytes() / rows.end * rows.begin, table.bytes()}, sink);
  };
  std::vector<KeptRows> all;
  for (Uploader& uploader : uploaders_) {
    if (!all.empty() && SharesBudget(*devices_.front(), resources)) {
      all.push_back(all.front());
      continue;
    }
    all.push_back(keeper.Allocate(uploader, rows.size()));
    all.back().first_row = rows.begin;
    keeper.Fill(resources.pool, uploader, all.back(), spec.norms, scan);
  }
  kept_ = std::move(all);
  timer.AddTo(profile, &Profile::gather_seconds);
}

Loader::Group Loader::Place(BatchQueue& queue) {
  Group group;
  group.entries.reserve(devices_.size());
  for (size_t i = 0; i < devices_.size(); ++i) {
    std::optional<BatchQueue::Entry> entry = queue.Pop();
    if (!entry) break;
    const Batch& batch = group.entries.emplace_back(std::move(*entry)).batch;
    group.placed.emplace_back(*devices_[i], uploaders_[i], batch, plan_.input);
  }
  return group;
}

void Loader::Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume,
                 const KeptRows* paged) {
  scanner_.StopOn({});
  if (plan_.pulls && paged == nullptr && kept_.empty()) KeepRows(spec, profile);
  const EdgeKeys edge_keys(dataset_.info().nodes);
  BatchQueue queue(plan_.window_bytes);
  Producer producer(dataset_, plan_, scanner_, spec, first, queue);
  // The next group is uploaded while one is in use. It waits on the loading thread, which is
  // therefore declared after it, and stops first.
  const std::launch when = devices_.front()->on_host() ? std::launch::deferred : std::launch::async;
  std::future<Group> next;
  std::jthread loading([&](const std::stop_token& stop) {
    scanner_.StopOn(stop);
    try {
      producer.Run(stop, profile);
      queue.Close(nullptr);
    } catch (...) {
      queue.Close(std::current_exception());
    }
  });
  const auto place = [&] { return Place(queue); };
  next = std::async(when, place);

  std::vector<uint64_t> row_counts;
  double pull_seconds = 0;
  double fastest = 0;  // The group that the loading thread disturbed least.
  for (Stopwatch watch;;) {
    Group group = next.get();
    if (group.entries.empty()) break;
    next = std::async(when, place);
    profile.starved_seconds += watch.Lap();
    scanner_.resources().monitor.CheckStop();
    std::vector<DeviceBatch> batches;
    for (size_t i = 0; i < group.placed.size(); ++i) {
      Batch& batch = group.entries[i].batch;
      if (plan_.pulls) group.placed[i].Pull(paged == nullptr ? kept_[i] : *paged, edge_keys);
      batches.push_back(group.placed[i].ready());
      if (row_counts.size() == kCountedBatches || (spec.part != nullptr && !row_counts.empty()))
        continue;
      SortKeys(batch.sample.keys());
      row_counts.push_back(plan_.pulls ? edge_keys.CountSources(batch.sample.keys())
                                       : batch.input_rows);
    }
    pull_seconds += watch.Lap();
    consume(batches);
    const double seconds = watch.Lap();
    profile.compute_seconds += seconds;
    fastest = fastest == 0 ? seconds : std::min(fastest, seconds);
    producer.SetComputeSeconds(fastest / static_cast<double>(plan_.group));
    group.placed.clear();
    for (BatchQueue::Entry& entry : group.entries) {
      entry.batch = {};
      queue.Release(entry.claimed);
    }
  }
  loading.join();
  profile.gather_seconds += pull_seconds;
  std::ranges::sort(row_counts);
  if (!row_counts.empty()) profile.rows_per_batch = row_counts[row_counts.size() / 2];
}

void Loader::Record(Profile& profile) const {
  RecordStorage(scanner_, profile);
  for (const Uploader& uploader : uploaders_) profile.uploaded_bytes += uploader.copied_bytes();
}

}  // namespace sluice
