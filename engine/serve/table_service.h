#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "net/rpc/server.h"
#include "storage/table/learned_table.h"

namespace sluice {

// One shard of one table at a time: in memory if it fits, and else on disk.
class TableService {
 public:
  // Throws kBudget unless the budget has room for the connections.
  TableService(const Resources& resources, const ServeOptions& options);

  uint64_t minimum_memory() const { return minimum_memory_; }
  uint64_t request_bytes() const { return request_bytes_; }

  // Takes the folder. It comes before any call.
  void Start();

  // Thread-safe.
  void Answer(const TableCall& call, Caller& caller);
  void AddCounters(ServerStatus& status) const;

 private:
  uint64_t CallBytes() const;
  void Open(const TableCall& call);
  void Move(const TableCall& call, Caller& caller);
  void Add(const TableCall& call, LearnedTable::RowIds ids, std::span<float> changes);
  // Requires the mutex.
  LearnedTable& TableOf(const TableCall& call) const;

  const Resources& resources_;
  const ServeOptions& options_;
  uint64_t request_bytes_;
  uint64_t minimum_memory_ = 0;
  uint64_t table_room_ = 0;
  Path folder_;
  std::unique_ptr<FolderLock> lock_;
  Reservation connections_;

  std::mutex mutex_;
  std::unique_ptr<LearnedTable> table_;
  uint64_t session_ = 0;
  std::map<uint32_t, uint64_t> applied_;  // The last sequence number of each writer.

  std::atomic<uint64_t> row_bytes_ = 0;
  std::atomic<uint64_t> rows_ = 0;
  std::atomic<uint64_t> rows_in_memory_ = 0;
  std::atomic<uint64_t> rows_sent_ = 0;
  std::atomic<uint64_t> rows_updated_ = 0;
  std::atomic<uint64_t> repeats_ = 0;
  std::atomic<uint64_t> checkpoint_ = 0;
};

}  // namespace sluice
