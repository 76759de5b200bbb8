// The table of a run: opening it in its home, and its place in the run's checkpoints.
#pragma once

#include <memory>
#include <string>

#include "engine/table/sharded_table.h"
#include "net/ranks/ranks.h"
#include "sluice/dataset.h"
#include "storage/format/sealed_json.h"

namespace sluice {

// What a run's checkpoint records of its table.
struct TableMark {
  static TableMark New();
  static TableMark Parse(const Json& json);
  Json ToJson() const;

  std::string id;           // The table's name on servers.
  uint32_t shards = 0;      // The table's shards, or 0 if it is in the run's folder.
  uint64_t checkpoint = 0;  // The table's last checkpoint, or 0 until it is first saved.
};

// Throws kUsage for options that disagree with each other or with the number of ranks.
void CheckTableOptions(const TableOptions& options, int ranks);

// Where a table should live. `room` is the bytes that the job can spare for it.
TableHome ChooseHome(const TableShape& shape, const TableOptions& options, uint64_t room);

// A table's memory, without any leases.
uint64_t TableFootprint(const TableShape& shape, TableHome home);

// What a table takes in the run's folder, with its checkpoint.
inline uint64_t TableDiskBytes(const TableReport& table) {
  return table.home == TableHome::kServers ? 0 : 2 * table.bytes;
}

// Throws kBudget unless the disk of `folder`, which is new, has `bytes` free.
void RequireTableSpace(FileSystem& fs, const Path& folder, uint64_t bytes);

void VerifyTable(const Resources& resources, const Path& run, const TableShape& shape,
                 const TableMark& mark, VerifyReport& report);

// A run's table in its home. Every rank makes each call.
class RunTable {
 public:
  struct Place {
    const TableOptions& options;
    const NetworkOptions& network;
    Ranks& ranks;
    std::string dataset_digest;
  };

  // Reaches the servers, if the table lives there, so that no run is made for those that are not
  // there.
  RunTable(const Resources& resources, const TableShape& shape, TableHome home, const Place& place);

  // Opens the table at `mark`. Rank 0 holds `run`, which may be empty if nothing is to be saved.
  void Open(const Path& run, TableMark& mark);

  LearnedTable& table() const { return *table_; }

  // Once every rank has written back all its rows, saves them under the next checkpoint of `mark`.
  // Rank 0 then calls `record`, which makes `mark` durable, before any rank goes on.
  void Save(TableMark& mark, const std::function<void()>& record);

  // The traffic to the table's servers, or null if it has none.
  const Traffic* traffic() const { return sharded_ == nullptr ? nullptr : &sharded_->traffic(); }

 private:
  const Resources& resources_;
  TableShape shape_;
  TableHome home_;
  Channel& ranks_;
  std::unique_ptr<LearnedTable> table_;
  ShardedTable* sharded_ = nullptr;
};

}  // namespace sluice
