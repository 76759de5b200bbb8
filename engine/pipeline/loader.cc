#include "engine/pipeline/loader.h"

#include <algorithm>

#include "engine/pipeline/window_loop.h"
#include "engine/rows/pass_source.h"
#include "engine/rows/scan_profile.h"
#include "engine/rows/typed_source.h"
#include "engine/sample/sampler.h"
#include "engine/sample/typed_sampler.h"
#include "storage/base/stopwatch.h"
#include "storage/sort/key_sort.h"

namespace sluice {

Loader::Loader(const Resources& resources, const Graph& graph, DeviceSpan devices,
               const LoaderPlan& plan)
    : graph_(graph), devices_(devices), plan_(plan), scanner_(resources, plan.scan, plan.caching) {
  for (const auto& device : devices) uploaders_.emplace_back(resources.memory, *device);
}

void Loader::ShareCache(Channel& host) {
  const SharedCache& shared = shared_.emplace(host, scanner_, graph_, plan_, *devices_.front());
  if (shared.rows) kept_ = {*shared.rows};
}

void Loader::KeepRows(Profile& profile) {
  if (!plan_.window.pulls || !kept_.empty()) return;
  const Resources& resources = scanner_.resources();
  const ScanTimer timer(scanner_);
  const Range rows{plan_.window.first_kept_row, graph_.info().nodes};
  const RowKeeper keeper(graph_.features(), plan_.window.input, plan_.keeps_norms);
  std::vector<KeptRows> all;
  for (Uploader& uploader : uploaders_) {
    if (!all.empty() && SharesBudget(*devices_.front(), resources)) {
      all.push_back(all.front());
      continue;
    }
    all.push_back(keeper.Allocate(uploader, rows.size()));
    all.back().first_row = rows.begin;
    keeper.Fill(resources.pool, uploader, all.back(), graph_,
                RowKeeper::RowsOf(scanner_, rows, rows.end));
  }
  kept_ = std::move(all);
  timer.AddTo(profile, kGatherStage);
}

std::unique_ptr<Loader::Group> Loader::Place(BatchQueue& queue) {
  auto group = std::make_unique<Group>();
  for (size_t i = 0; i < plan_.window.group; ++i) {
    std::optional<BatchQueue::Entry> entry = queue.Pop();
    if (!entry) break;
    group->permit.Merge(std::move(entry->permit));
    const size_t device = DeviceOf(i);
    const Stopwatch watch;
    group->batches.emplace_back(std::move(entry->batch))
        .Place(*devices_[device], uploaders_[device]);
    group->upload_seconds += watch.Seconds();
  }
  return group;
}

Loader::Stream::Stream(Loader& loader, BatchSource source, Profile& profile, const KeptRows* paged)
    : loader_(loader),
      profile_(profile),
      paged_(paged),
      queue_(loader.plan_.window.bytes),
      most_counted_(paged == nullptr ? kCountedBatches : 1) {
  if (paged == nullptr) loader.KeepRows(profile);
  loading_ = std::jthread(
      [this, source = std::move(source)](const std::stop_token& stop) { Load(source, stop); });
  loader.stream_ = this;
  PlaceNext();
}

void Loader::Stream::Load(const BatchSource& source, const std::stop_token& stop) {
  // The caller's stop must also end a wait for a server or another rank.
  std::stop_source either;
  const auto pass_on = [&] { either.request_stop(); };
  const std::stop_callback ours(stop, pass_on);
  const std::stop_callback callers(loader_.scanner_.resources().monitor.stop(), pass_on);
  loader_.scanner_.StopOn(stop);
  try {
    source({queue_, either.get_token(), loading_profile_});
    queue_.Close(nullptr);
  } catch (...) {
    queue_.Close(std::current_exception());
  }
}

Loader::Stream::~Stream() {
  loading_ = {};
  loader_.scanner_.StopOn({});
  for (const auto count : {&Profile::bytes_read, &Profile::reads})
    loader_.scratch_reads_.*count += std::exchange(loading_profile_.*count, 0);
  AddUp(loading_profile_, profile_);
  RecordRowCounts(std::move(row_counts_), profile_);
}

void Loader::Stream::PlaceNext() {
  next_ =
      std::async(loader_.devices_.front()->on_host() ? std::launch::deferred : std::launch::async,
                 [this] { return loader_.Place(queue_); });
}

std::unique_ptr<Loader::Group> Loader::Stream::Next() {
  Stopwatch watch;
  std::unique_ptr<Group> group = ready_ ? std::move(ready_) : next_.get();
  if (group->batches.empty()) return nullptr;
  PlaceNext();
  // A host that is ahead of its device waits for it here, and not in the consumer.
  const double waited = watch.Lap();
  const double for_device = std::min(waited, group->upload_seconds);
  AddCompute(for_device);
  profile_.starved_seconds += waited - for_device;
  loader_.scanner_.resources().monitor.CheckStop();
  const EffortWatch effort;
  if (loader_.graph_.typed()) {
    if (row_counts_.size() < kCountedBatches)
      row_counts_.push_back(group->batches.front().typed.InputRows());
    return group;
  }
  const WindowPlan& plan = loader_.plan_.window;
  const EdgeKeys edge_keys(loader_.graph_.info().nodes);
  for (size_t i = 0; i < group->batches.size(); ++i) {
    BatchInput& input = group->batches[i].input();
    if (plan.defers_sums) {
      loader_.kept_.front().Defer(plan.input, edge_keys, input);
    } else if (plan.pulls) {
      const size_t device = loader_.DeviceOf(i);
      const KeptRows& kept =
          paged_ == nullptr ? loader_.kept_[device % loader_.kept_.size()] : *paged_;
      kept.AddTo(*loader_.devices_[device], plan.input, edge_keys, input);
    } else if (input.sums.data == nullptr) {  // The graph has no features.
      input.sums = plan.input;
      input.sums.rows = input.destinations();
    }
  }
  if (!plan.defers_sums) CountRows(*group);
  profile_.gather_seconds += watch.Lap();
  profile_.gather_effort += effort.Read();
  return group;
}

void Loader::Stream::CountRows(Group& group) {
  const EdgeKeys edge_keys(loader_.graph_.info().nodes);
  for (Batch& batch : group.batches) {
    if (row_counts_.size() >= most_counted_) return;
    const BatchInput& input = batch.input();
    SortKeys(input.keys.span());
    row_counts_.push_back(loader_.plan_.window.pulls ? edge_keys.CountSources(input.keys.span())
                                                     : input.distinct_rows);
  }
}

void Loader::Stream::AddCompute(double seconds) {
  profile_.compute_seconds += seconds;
  computed_ += seconds;
}

void Loader::Stream::Feed(const Consumer& consume, uint64_t groups) {
  most_counted_ = std::min(most_counted_, groups);  // Any later batches are a sequel's.
  for (; groups > 0; --groups) {
    const std::unique_ptr<Group> group = Next();
    if (!group) return;
    const Stopwatch watch;
    const EffortWatch effort;
    consume(group->batches);
    if (loader_.plan_.window.defers_sums) CountRows(*group);
    profile_.compute_effort += effort.Read();
    const double seconds = watch.Seconds();
    AddCompute(seconds);
    fastest_ = fastest_ == 0 ? seconds : std::min(fastest_, seconds);
    // A device that runs behind the host is not disturbed by loading, and is waited for unevenly.
    const double mean = computed_ / static_cast<double>(++fed_);
    const double usual = loader_.devices_.front()->on_host() ? fastest_ : mean;
    queue_.set_compute_seconds(usual / static_cast<double>(loader_.plan_.window.group));
  }
}

void Loader::Preview(const std::function<bool(const Batch&)>& visit) {
  Stream& stream = *stream_;
  if (!stream.ready_ && stream.next_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    stream.ready_ = stream.next_.get();
  if (!stream.ready_ || std::ranges::all_of(stream.ready_->batches, visit))
    stream.queue_.Preview(visit);
}

RowContext Loader::ContextFor(const BatchSpec& spec, const BatchSink& sink) {
  const HopSpec last_hop = spec.typed == nullptr ? spec.hops.back() : HopSpec();
  return {graph_, graph_.features(), last_hop,  plan_.window, scanner_,
          sink,   std::identity(),   spec.typed};
}

std::unique_ptr<RowSource> Loader::OpenRows(const RowContext& context, uint64_t batches) {
  if (context.typed != nullptr) return std::make_unique<TypedSource>(context);
  const ScratchPlan& scratch = plan_.scratch;
  if (!plan_.window.passes) return std::make_unique<ResidentSource>(context);
  if (scratch.slicing && scratch.Pays(batches, !sliced_.slices.empty()))
    return std::make_unique<SlicedSource>(context, *scratch.slicing, sliced_);
  if (scratch.packing && scratch.Pays(batches))
    return std::make_unique<PackedSource>(context, *scratch.packing);
  return std::make_unique<PassSource>(context,
                                      plan_.summary.passes > 1 && scanner_.stats().reads == 0);
}

void Loader::Sample(const BatchSpec& spec, uint64_t first, RowSource& rows, Profile& profile) {
  const auto run = [&](BatchSampler&& sampler) {
    WindowLoop(sampler, {first, spec.batches()}, rows, scanner_, profile).Run();
  };
  spec.typed == nullptr ? run(Sampler(graph_, scanner_, spec))
                        : run(TypedSampler(graph_, scanner_, spec));
}

void Loader::Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume,
                 const KeptRows* paged) {
  if (plan_.device) {
    KeepRows(profile);
    if (!device_loop_) device_loop_.emplace(graph_, devices_, plan_, scanner_, uploaders_);
    return device_loop_->Run(spec, first, kept_, profile, consume);
  }
  if (sequel_) return RunShared(spec, first, consume);
  const auto source = [&](const BatchSink& sink) {
    Sample(spec, first, *OpenRows(ContextFor(spec, sink), spec.batches() - first), sink.profile);
  };
  Stream(*this, source, profile, paged).Feed(consume);
}

// A short last group would take some of the sequel's batches, so only groups of one have a sequel.
void Loader::Expect(BatchSpec sequel) {
  if (plan_.summary.passes > 0 && !plan_.device && plan_.window.group == 1 && sequel.batches() > 0)
    sequel_ = std::move(sequel);
}

void Loader::RunShared(const BatchSpec& spec, uint64_t first, const Consumer& consume) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  const auto source = [this, spec, first, &sequel = *sequel_](const BatchSink& sink) {
    Sampler sampler(graph_, scanner_, spec);
    sampler.Append(sequel, first);
    const Range positions{first, spec.batches() + sequel.batches()};
    const std::unique_ptr<RowSource> rows = OpenRows(ContextFor(spec, sink), positions.size());
    WindowLoop(sampler, positions, *rows, scanner_, sink.profile).Run();
  };
  const auto end = [this] {
    shared_stream_.reset();
    sequel_.reset();
  };
  try {
    if (!shared_stream_) {
      shared_stream_.emplace(*this, source, shared_profile_).Feed(consume, spec.batches() - first);
      return;
    }
    const Profile before = shared_profile_;
    shared_stream_->Feed(consume);
    shared_profile_ = before;
  } catch (...) {
    end();
    throw;
  }
  end();
}

void Loader::Record(Profile& profile) const {
  AddUp(shared_profile_, profile);
  if (shared_) profile.shared_bytes = shared_->memory.bytes.size();
  AddUp(scratch_reads_, profile);
  RecordStorage(scanner_, profile);
  for (const Uploader& uploader : uploaders_) profile.uploaded_bytes += uploader.copied_bytes();
}

}  // namespace sluice
