#pragma once

#include <algorithm>
#include <cstdint>

#include "storage/dataset/graph.h"

namespace sluice {

// Which shard has each feature row. The rows are cut into runs, which are dealt to the shards in
// turn: the parts of a data set that has enough of them, and otherwise short stripes. Dealing keeps
// every server busy while a trainer takes rows in ascending order.
class ShardMap {
 public:
  struct Run {
    Range nodes;
    uint32_t shard = 0;
    uint64_t first_row = 0;  // The run's first row within its shard.
  };

  static uint64_t Footprint(const DatasetInfo& info);

  ShardMap(BufferManager& memory, const Graph& dataset, uint32_t shards);

  uint32_t shards() const { return shards_; }
  bool by_parts() const { return starts_.size() > 0; }
  uint64_t runs() const { return by_parts() ? starts_.size() - 1 : CeilDiv(nodes_, stripe_); }
  uint64_t RowsOf(uint32_t shard) const;

  Run At(uint64_t run) const {
    const auto shard = static_cast<uint32_t>(run % shards_);
    if (by_parts()) return {{starts_[run], starts_[run + 1]}, shard, first_rows_[run]};
    return {{run * stripe_, std::min((run + 1) * stripe_, nodes_)}, shard, run / shards_ * stripe_};
  }
  // The run of `node`, which must be in the graph.
  Run Find(NodeId node) const {
    return At(by_parts() ? std::ranges::upper_bound(starts_, node) - starts_.begin() - 1
                         : node / stripe_);
  }
  // Moves `run` to that of `node`, which is quick if it is there already.
  const Run& Follow(Run& run, NodeId node) const {
    if (node - run.nodes.begin >= run.nodes.size()) run = Find(node);
    return run;
  }

 private:
  uint64_t nodes_;
  uint32_t shards_;
  uint64_t stripe_;
  Array<uint64_t> starts_;
  Array<uint64_t> first_rows_;
};

}  // namespace sluice
