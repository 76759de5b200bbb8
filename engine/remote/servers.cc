#include "engine/remote/servers.h"

#include <algorithm>

#include "storage/base/fail.h"

namespace sluice {
namespace {

// The longer a window, the more rows its batches share; but the first overlaps with nothing.
constexpr uint64_t kLeastWindowsInEpoch = 4;
constexpr uint64_t kMostRequestNodes = uint64_t{1} << 26;
constexpr uint32_t kMostGroupsAtOnce = 16;
// Those beyond this many take their small buffers from the allowance for the process.
constexpr uint64_t kPlannedConnections = BatchServers::kMost;

}  // namespace

Servers::Servers(const Resources& resources, const Graph& dataset, const TrainOptions& options,
                 const NetworkOptions& network, const std::optional<LinkChoice>& links)
    : resources_(resources),
      dataset_(dataset),
      cluster_(options.cluster),
      by_parts_(options.strategy == Strategy::kPartition && options.sync != Sync::kMixed),
      setting_{links, options.inputs != Inputs::kFeatures},
      list_(resources, make_batches() ? cluster_.batch_servers : cluster_.feature_servers,
            make_batches() ? "--batch-servers" : "--feature-servers"),
      settings_{network, dataset.info().digest, traffic_},
      fetch_{.fetch = cluster_.fetch, .consolidate = cluster_.consolidate} {}

uint64_t Servers::LargestWindow(uint64_t batches) const {
  if (!cluster_.consolidate) return 1;
  if (cluster_.group > 0) return std::min<uint64_t>(cluster_.group, kMaxWindowBatches);
  return std::min(CeilDiv(batches, kLeastWindowsInEpoch), kMaxWindowBatches);
}

// Of what is spare, an eighth goes to longer and more requests. Then come the cache and the window.
LoaderPlan Servers::Plan(DeviceSpan devices, SampledJob job) {
  const DatasetInfo& info = dataset_.info();
  const BufferManager& memory = resources_.memory;
  job.features = SampledJob::Features::kRemote;
  fetch_.CheckDegree(job.hops.back().most_drawn);
  job.extra_bytes = fetch_.ExtraBytes(job.hops.back());
  if (make_batches()) {
    job.topology_bytes = 0;
    job.shares_cache = false;
  }
  row_bytes_ = uint64_t{info.feature_dim} * ElementBytes(job.input.KeptType(info.feature_type));
  job.host_bytes += (kPlannedConnections * Client::kFootprint) + ShardMap::Footprint(info);
  const uint64_t least_fetch = fetch_.Footprint();
  const uint64_t least = LeastMemory(resources_, dataset_, devices, job).host + least_fetch;
  memory.Require(least, "one batch", SmallerBatches(job.batch_size));
  const auto cache_within = [&](uint64_t bytes) {
    cache_rows_ = RowCache::MostRowsWithin(bytes, row_bytes_, info.nodes);
    return RowCache::Footprint(cache_rows_, row_bytes_);
  };
  uint64_t cache = cache_within(cluster_.cache.value_or(0));
  memory.Require(least + cache, "one batch with the feature cache", " or lower --cache");
  const uint64_t minimum_memory = memory.BudgetFor(least + cache);
  const uint64_t spare = memory.available() - least - cache;

  const uint64_t for_requests = least_fetch + (spare / 8);
  if (make_batches()) at_once_ = std::min<uint64_t>(for_requests / least_fetch, kMostGroupsAtOnce);
  const uint64_t keys = LargestWindow(job.batches) * job.hops.back().keys();
  const bool distinct = cluster_.fetch == Fetch::kRows && cluster_.consolidate;
  while (fetch_.most_nodes < std::min({keys, distinct ? info.nodes : keys, kMostRequestNodes})) {
    FetchPlan larger = fetch_;
    larger.most_nodes *= 2;
    if (at_once_ * larger.Footprint() > for_requests) break;
    fetch_ = larger;
  }
  if (!cluster_.cache && make_batches() && distinct && row_bytes_ > 0)
    cache = cache_within(spare / 2);
  job.host_bytes += cache + (at_once_ * fetch_.Footprint());

  plan_ = PlanLoader(resources_, dataset_, devices, job);
  LimitWindows(job.batches);
  plan_.summary.minimum_memory = minimum_memory;
  return plan_;
}

LoaderPlan Servers::Plan(DeviceSpan devices, TypedLoad job) {
  job.remote = true;
  job.host_bytes +=
      (kPlannedConnections * Client::kFootprint) + ShardMap::Footprint(dataset_.info());
  at_once_ = kMostGroupsAtOnce;
  plan_ = PlanTypedLoader(resources_, dataset_, devices, job);
  LimitWindows(job.batches);
  return plan_;
}

void Servers::LimitWindows(uint64_t batches) {
  WindowPlan& window = plan_.window;
  window.most_batches = std::max(window.group, RoundDown(LargestWindow(batches), window.group));
  window.overlaps = cluster_.overlap;
  sluice::Plan& summary = plan_.summary;
  summary.window_batches = std::min(summary.window_batches, window.most_batches);
  summary.passes = CeilDiv(batches, summary.window_batches);
  if (make_batches()) summary.scratch_bytes = 0;
}

void Servers::Connect() {
  BufferManager& memory = resources_.memory;
  const DatasetInfo& info = dataset_.info();
  connections_ = memory.Reserve(kPlannedConnections * Client::kFootprint, "connections");
  uint32_t shards = 1;
  if (make_batches()) {
    batch_servers_.emplace(resources_, list_, settings_, by_parts_);
  } else {
    shards = feature_servers_.emplace(resources_, list_, settings_, Role::kFeatures).shards();
  }
  RowCache* const cache =
      cache_rows_ == 0 ? nullptr : &cache_.emplace(memory, cache_rows_, row_bytes_, info.nodes);
  client_ = std::make_unique<BatchClient>(BatchClient{
      dataset_,
      {resources_, info, map_.emplace(memory, dataset_, shards), fetch_, cache, counts_},
      plan_.window});
}

void Servers::Run(Loader& loader, const BatchSpec& spec, Split split, uint64_t first,
                  Profile& profile, const Loader::Consumer& consume) {
  const auto fetch = [&](const BatchSink& sink) {
    FetchSource rows(loader.ContextFor(spec, sink), {client_->context, *feature_servers_});
    loader.Sample(spec, first, rows, sink.profile);
  };
  Loader::Stream(loader, make_batches() ? Feed({{spec, split, first}}) : fetch, profile)
      .Feed(consume);
}

BatchSource Servers::Feed(std::vector<BatchRequest> requests) {
  if (!batch_servers_) Fail(ErrorKind::kUsage, "there are no batch servers");
  for (BatchRequest& request : requests) request.Apply(setting_);
  return [this, &servers = *batch_servers_, requests = std::move(requests)](const BatchSink& sink) {
    BatchFeed(servers, *client_, requests, {cluster_.group, at_once_}).Run(sink);
  };
}

void Servers::Record(Profile& profile) const {
  profile.server_bytes = traffic_.bytes;
  profile.requests = traffic_.requests;
  profile.retries = traffic_.retries;
  profile.rows_fetched = counts_.fetched;
  profile.rows_from_cache = counts_.from_cache;
}

}  // namespace sluice
