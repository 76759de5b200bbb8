#pragma once

#include <mutex>
#include <vector>

#include "engine/remote/shard_servers.h"
#include "storage/table/learned_table.h"

namespace sluice {

// One trainer's view of a table on servers. Only the rows that it touches move. A call that breaks
// off is sent again, and a server applies it once.
class ShardedTable final : public LearnedTable {
 public:
  // The table's memory, with its connections. Those beyond 32 take their buffers from the allowance
  // for the process.
  static constexpr uint64_t kFootprint = (32 * Client::kFootprint) + MiB(1);

  // Waits until every shard has a server. `writer` is this trainer's own number.
  ShardedTable(const Resources& resources, const TableShape& shape,
               std::span<const std::string> servers, const NetworkOptions& network,
               const std::string& dataset_digest, uint32_t writer);

  uint32_t shards() const { return servers_.shards(); }
  const Traffic& traffic() const { return traffic_; }

  // One trainer opens a session, and then the others join it.
  void Open(const std::string& id, uint64_t checkpoint, uint64_t session);
  void Join(uint64_t session) { session_ = session; }

  void Read(RowIds ids, float* rows) override;
  void WriteBack(RowIds ids, const float* rows, const float* as_read) override;
  void Save(uint64_t checkpoint) override;

 private:
  // One shard's share of a round of calls.
  struct Share {
    TableCall call;
    Range span;  // The range of the ids that has this shard's, among those of other shards.
  };

  template <typename Send, typename Receive>
  void CallAll(std::span<const std::optional<Share>> shares, const Send& send,
               const Receive& receive);
  void Tell(const TableCall& call);
  template <typename Send, typename Receive>
  void Move(TableCall::Action action, RowIds ids, const Send& send, const Receive& receive);
  template <typename Visit>
  void ForRows(RowIds ids, uint32_t shard, Range span, const Visit& visit) const;

  Reservation memory_;
  ServerList list_;
  Traffic traffic_;
  ShardServers servers_;
  uint32_t writer_;
  std::mutex mutex_;
  uint64_t session_ = 0;
  uint64_t sequence_ = 0;
};

}  // namespace sluice
