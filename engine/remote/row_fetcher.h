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
#include "engine/rows/row_pass.h"
#include "storage/shards/shard_map.h"

namespace sluice {

struct FetchPlan {
  static constexpr uint64_t kLeastNodes = 1 << 14;

  // Of one call to Fill.
  uint64_t Footprint() const;
  // Throws kUsage if a node's sample might not fit the smallest request.
  void CheckDegree(uint64_t most_neighbours) const;
  // What a batch takes meanwhile.
  uint64_t ExtraBytes(const HopBound& last_hop) const;

  Fetch fetch = Fetch::kRows;
  bool consolidate = true;
  uint64_t most_nodes = kLeastNodes;  // In one request. A window that wants more makes several.
};

struct FetchCounts {
  std::atomic<uint64_t> fetched = 0;
  std::atomic<uint64_t> from_cache = 0;
};

// For one thread at a time.
class RowFetcher {
 public:
  struct Context {
    const Resources& resources;
    const DatasetInfo& info;
    const ShardMap& map;
    FetchPlan plan;
    RowCache* cache;  // Or null.
    FetchCounts& counts;
  };

  RowFetcher(const Context& context, ShardLinks& links) : context_(context), links_(links) {}

  bool sums() const { return context_.plan.fetch == Fetch::kSums; }

  // The batches have their inputs allocated. For rows, there is a request for each. For sums, their
  // keys are by destination, and their factors whole.
  void Fill(std::span<const Batch> batches, std::span<const RowRequest> requests,
            const std::optional<PartChoice>& part, const std::stop_token& stop);

 private:
  Context context_;
  ShardLinks& links_;
};

}  // namespace sluice
