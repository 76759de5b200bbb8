#include "engine/pipeline/loader.h"

#include <algorithm>

#include "engine/pipeline/producer.h"
#include "engine/rows/packed_source.h"
#include "engine/rows/scan_profile.h"
#include "storage/base/stopwatch.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr size_t kCountedBatches = 9;  // For Profile::rows_per_batch.

}  // namespace

Loader::Loader(const Resources& resources, const Graph& dataset, DeviceSpan devices,
               const LoaderPlan& plan)
    : dataset_(dataset),
      devices_(devices),
      plan_(plan),
      scanner_(resources, plan.scan, plan.caching) {
  for (const auto& device : devices) uploaders_.emplace_back(resources.memory, *device);
}

void Loader::ShareCache(Channel& host, const BlockFile* norms) {
  const SharedCache& shared =
      shared_.emplace(host, scanner_, dataset_, plan_, *devices_.front(), norms);
  if (shared.rows) kept_ = {*shared.rows};
}

void Loader::KeepRows(const BlockFile* norms, Profile& profile) {
  if (!plan_.pulls || !kept_.empty()) return;
  const Resources& resources = scanner_.resources();
  const ScanTimer timer(scanner_);
  const Range rows{plan_.first_kept_row, dataset_.info().nodes};
  const RowKeeper keeper(RowTable::FeaturesOf(dataset_), plan_.input, norms != nullptr);
  std::vector<KeptRows> all;
  for (Uploader& uploader : uploaders_) {
    if (!all.empty() && SharesBudget(*devices_.front(), resources)) {
      all.push_back(all.front());
      continue;
    }
    all.push_back(keeper.Allocate(uploader, rows.size()));
    all.back().first_row = rows.begin;
    keeper.Fill(resources.pool, uploader, all.back(), norms,
                RowKeeper::RowsOf(scanner_, rows, rows.end));
  }
  kept_ = std::move(all);
  timer.AddTo(profile, &Profile::gather_seconds);
}

Loader::Group::~Group() {
  placed_.clear();
  for (BatchQueue::Entry& entry : entries_) {
    entry.batch = {};
    queue_.Release(entry.claimed);
  }
}

std::unique_ptr<Loader::Group> Loader::Place(BatchQueue& queue) {
  auto group = std::make_unique<Group>(queue);
  group->entries_.reserve(plan_.group);
  for (size_t i = 0; i < plan_.group; ++i) {
    std::optional<BatchQueue::Entry> entry = queue.Pop();
    if (!entry) break;
    const Batch& batch = group->entries_.emplace_back(std::move(*entry)).batch;
    const size_t device = i % devices_.size();
    group->placed_.emplace_back(*devices_[device], uploaders_[device], batch, plan_.input);
  }
  return group;
}

Loader::Stream::Stream(Loader& loader, BatchSource& source, Profile& profile, const KeptRows* paged)
    : loader_(loader),
      source_(source),
      profile_(profile),
      paged_(paged),
      queue_(loader.plan_.window_bytes),
      loading_([this](const std::stop_token& stop) {
        // The caller's stop must also end a wait for a server or another rank.
        std::stop_source either;
        const auto pass_on = [&] { either.request_stop(); };
        const std::stop_callback ours(stop, pass_on);
        const std::stop_callback callers(loader_.scanner_.resources().monitor.stop(), pass_on);
        loader_.scanner_.StopOn(stop);
        try {
          source_.Run(queue_, either.get_token(), profile_);
          queue_.Close(nullptr);
        } catch (...) {
          queue_.Close(std::current_exception());
        }
      }) {
  loader.stream_ = this;
  PlaceNext();
}

Loader::Stream::~Stream() {
  loading_ = {};
  loader_.scanner_.StopOn({});
  profile_.gather_seconds += pull_seconds_;
  std::ranges::sort(row_counts_);
  if (!row_counts_.empty()) profile_.rows_per_batch = row_counts_[row_counts_.size() / 2];
}

void Loader::Stream::PlaceNext() {
  next_ =
      std::async(loader_.devices_.front()->on_host() ? std::launch::deferred : std::launch::async,
                 [this] { return loader_.Place(queue_); });
}

std::unique_ptr<Loader::Group> Loader::Stream::Next() {
  Stopwatch watch;
  std::unique_ptr<Group> group = ready_ ? std::move(ready_) : next_.get();
  if (group->entries_.empty()) return nullptr;
  PlaceNext();
  profile_.starved_seconds += watch.Lap();
  loader_.scanner_.resources().monitor.CheckStop();
  const bool pulls = loader_.plan_.pulls;
  const EdgeKeys edge_keys(loader_.dataset_.info().nodes);
  for (size_t i = 0; i < group->placed_.size(); ++i) {
    const Batch& batch = group->entries_[i].batch;
    if (pulls) {
      const auto& kept = loader_.kept_;
      group->placed_[i].Pull(paged_ == nullptr ? kept[i % kept.size()] : *paged_, edge_keys);
    }
    group->batches_.push_back(group->placed_[i].ready());
    if (row_counts_.size() == (paged_ == nullptr ? kCountedBatches : 1)) continue;
    SortKeys(batch.sample.keys());
    row_counts_.push_back(pulls ? edge_keys.CountSources(batch.sample.keys()) : batch.input_rows);
  }
  pull_seconds_ += watch.Lap();
  return group;
}

void Loader::Stream::Feed(const Consumer& consume, uint64_t groups) {
  for (; groups > 0; --groups) {
    const std::unique_ptr<Group> group = Next();
    if (!group) return;
    const Stopwatch watch;
    consume(group->batches());
    const double seconds = watch.Seconds();
    profile_.compute_seconds += seconds;
    fastest_ = fastest_ == 0 ? seconds : std::min(fastest_, seconds);
    source_.SetComputeSeconds(fastest_ / static_cast<double>(loader_.plan_.group));
  }
}

void Loader::Preview(const std::function<bool(const Batch&)>& visit) {
  Stream& stream = *stream_;
  if (!stream.ready_ && stream.next_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    stream.ready_ = stream.next_.get();
  for (size_t i = 0; stream.ready_ && i < stream.ready_->entries_.size(); ++i) {
    if (!visit(stream.ready_->entries_[i].batch)) return;
  }
  stream.queue_.Preview(visit);
}

void Loader::Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume,
                 const KeptRows* paged, RowFetcher* fetcher) {
  if (paged == nullptr)
    KeepRows(spec.hops.back().aggregation.has_norms() ? spec.norms : nullptr, profile);
  // A short run, such as a validation, is over in as few passes without scratch files.
  const uint64_t window = plan_.window_bytes / plan_.most_claimed;
  if (plan_.slicing && spec.batches() > first + ((slices_ ? 1 : kLeastPackedPasses) * window)) {
    SlicedSource slicer(dataset_, plan_, *plan_.slicing, slices_, scanner_, spec, first);
    Stream(*this, slicer, profile).Feed(consume);
    return;
  }
  if (plan_.packing && spec.batches() > first + (kLeastPackedPasses * window)) {
    PackedSource packer(dataset_, plan_, *plan_.packing, scanner_, spec, first);
    Stream(*this, packer, profile).Feed(consume);
    return;
  }
  Producer producer(dataset_, plan_, scanner_, spec, first, fetcher);
  Stream(*this, producer, profile, paged).Feed(consume);
}

void Loader::Record(Profile& profile) const {
  if (shared_) profile.shared_bytes = shared_->memory.bytes.size();
  RecordStorage(scanner_, profile);
  for (const Uploader& uploader : uploaders_) profile.uploaded_bytes += uploader.copied_bytes();
}

}  // namespace sluice
