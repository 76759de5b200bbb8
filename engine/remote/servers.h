// A trainer's servers, of either kind, and the memory that using them takes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/pipeline/loader.h"
#include "engine/pipeline/typed_plan.h"
#include "engine/remote/batch_feed.h"
#include "engine/remote/shard_servers.h"

namespace sluice {

class Servers {
 public:
  // `options` lists some servers. `links` is the split of a job on links. The arguments that are
  // references must outlive this.
  Servers(const Resources& resources, const Graph& dataset, const TrainOptions& options,
          const NetworkOptions& network, const std::optional<LinkChoice>& links);

  bool make_batches() const { return !cluster_.batch_servers.empty(); }

  // Takes the place of PlanLoader. It comes before the calls below.
  LoaderPlan Plan(DeviceSpan devices, SampledJob job);
  // Likewise for PlanTypedLoader, with batch servers.
  LoaderPlan Plan(DeviceSpan devices, TypedLoad job);
  // Throws unless enough of them answer, and agree to serve.
  void Connect();

  // As Loader::Run, with a loader that has the plan.
  void Run(Loader& loader, const BatchSpec& spec, Split split, uint64_t first, Profile& profile,
           const Loader::Consumer& consume);
  // The batches of `requests`, from batch servers.
  BatchSource Feed(std::vector<BatchRequest> requests);

  // Sets the counters of `profile` that are about servers.
  void Record(Profile& profile) const;

 private:
  // Fits the windows of plan_ to the flags, for an epoch of that many batches.
  void LimitWindows(uint64_t batches);
  uint64_t LargestWindow(uint64_t batches) const;

  const Resources& resources_;
  const Graph& dataset_;
  const ClusterOptions& cluster_;
  bool by_parts_;
  BatchRequest::Setting setting_;
  ServerList list_;
  Traffic traffic_;
  FetchCounts counts_;
  Client::Settings settings_;

  LoaderPlan plan_;
  FetchPlan fetch_;
  uint32_t at_once_ = 1;
  uint64_t row_bytes_ = 0;
  uint64_t cache_rows_ = 0;

  Reservation connections_;
  std::optional<RowCache> cache_;
  std::optional<ShardServers> feature_servers_;
  std::optional<BatchServers> batch_servers_;
  std::optional<ShardMap> map_;
  std::unique_ptr<BatchClient> client_;
};

}  // namespace sluice
