// Fills the inputs of a window of batches from servers, after GraphScale (Gupta et al. 2024).
//
// Rows are added into their destinations as they come off the wire, in ascending order of node,
// just as they are in a pass over the disk. So the sums are the same to the bit, and a window never
// holds its rows.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/batch/batch.h"
#include "engine/batch/bounds.h"
#include "engine/remote/row_cache.h"
#include "engine/remote/shard_links.h"
#include "engine/rows/window_source.h"
#include "storage/shards/shard_map.h"

namespace sluice {

struct FetchPlan {
  static constexpr uint64_t kLeastNodes = 1 << 14;

  // The memory of one call to RowFetcher::Fill.
  uint64_t Footprint() const;
  // Throws kUsage if a node's sample might not fit the smallest request.
  void CheckDegree(uint64_t most_neighbours) const;
  // The memory that each batch takes during that call.
  uint64_t ExtraBytes(const HopBound& last_hop) const;

  Fetch fetch = Fetch::kRows;
  bool consolidate = true;
  uint64_t most_nodes = kLeastNodes;  // Nodes in one request. A window may make several.
};

struct FetchCounts {
  std::atomic<uint64_t> fetched = 0;
  std::atomic<uint64_t> from_cache = 0;
};

// One thread at a time uses a fetcher.
class RowFetcher {
 public:
  struct Context {
    const Resources& resources;
    const DatasetInfo& info;
    const ShardMap& map;
    FetchPlan plan;
    RowCache* cache;  // Null if there is no cache.
    FetchCounts& counts;
  };

  RowFetcher(const Context& context, ShardLinks& links) : context_(context), links_(links) {}

  bool sums() const { return context_.plan.fetch == Fetch::kSums; }

  // The batches have their sums allocated. To fetch rows they are sorted by source. To fetch sums
  // their edges are by destination, and their weights include the norms.
  void Fill(std::span<const Batch> batches, const std::optional<PartChoice>& part,
            const std::stop_token& stop);

 private:
  Context context_;
  ShardLinks& links_;
};

// Fills each window from feature servers.
class FetchSource final : public WindowSource {
 public:
  FetchSource(RowContext context, const RowFetcher& fetcher)
      : WindowSource(std::move(context)), fetcher_(fetcher) {}

 private:
  void Gather(std::span<Batch> window) override;

  RowFetcher fetcher_;
};

}  // namespace sluice
