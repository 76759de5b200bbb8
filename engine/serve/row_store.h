#pragma once

#include <cstdint>

#include "engine/rows/row_pass.h"
#include "engine/serve/held_parts.h"
#include "net/rpc/packing.h"
#include "storage/shards/shard_map.h"

namespace sluice {

// The feature rows of one shard: the first in memory, and the rest in a file that has just the
// shard or the whole data set. Thread-safe.
class RowStore {
 public:
  // Finds the rows of one call's nodes, which is quickest if they ascend.
  class Finder {
   public:
    // With a `part`, it looks only in that part.
    Finder(const RowStore& store, const HeldParts::Part* part) : store_(store), part_(part) {}

    bool all_in_memory() const { return part_ != nullptr || store_.kept_rows_ == store_.rows(); }
    // The node's row, or null if that is only in the file. This and RowInFile throw kUsage for a
    // node of another shard.
    const std::byte* InMemory(NodeId node) {
      const uint64_t row_bytes = store_.table_.row_bytes();
      if (part_ != nullptr) {
        const uint64_t row = part_->index.RowOf(node);
        if (row == PartIndex::kAbsent) Unpacker::FailMalformed();
        return part_->rows.data() + (row * row_bytes);
      }
      const uint64_t row = RowInShard(node);
      return row < store_.kept_rows_ ? store_.kept_.data() + (row * row_bytes) : nullptr;
    }
    uint64_t RowInFile(NodeId node) {
      const uint64_t row = RowInShard(node);
      return store_.whole_ ? node : row;
    }

   private:
    uint64_t RowInShard(NodeId node) {
      if (store_.map_.Follow(run_, node).shard != store_.shard_) Unpacker::FailMalformed();
      return run_.first_row + node - run_.nodes.begin;
    }

    const RowStore& store_;
    const HeldParts::Part* part_;
    ShardMap::Run run_;
  };

  // Reads the first `kept_rows`.
  RowStore(const Graph& dataset, const ShardMap& map, uint32_t shard, uint64_t kept_rows,
           ScannerPool& scanners);

  const Column& table() const { return table_; }
  uint64_t nodes() const { return nodes_; }
  uint64_t rows() const { return rows_; }

 private:
  void Keep(Scanner& scanner);

  Column table_;
  uint64_t nodes_;
  bool whole_;
  const ShardMap& map_;
  uint32_t shard_;
  uint64_t rows_;
  uint64_t kept_rows_;
  Buffer kept_;
};

}  // namespace sluice
