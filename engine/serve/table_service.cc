#include "engine/serve/table_service.h"

#include <algorithm>
#include <cmath>

#include "engine/table/run_table.h"
#include "net/rpc/packing.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/format/publish.h"
#include "storage/io/paths.h"

namespace sluice {
namespace {

constexpr uint64_t kLeastRequestBytes = KiB(256);
constexpr uint64_t kMostTableRequestBytes = MiB(8);
constexpr uint64_t kLeastTableBytes = MiB(8);
constexpr uint32_t kMostWriters = 1 << 16;

void ExpectOfTable(bool sound) {
  if (!sound) Unpacker::FailMalformed();
}

[[noreturn]] void FailSession() {
  Fail(ErrorKind::kInput, "it has restarted, or another job has taken it");
}

// The id becomes the name of a folder.
bool IsSound(const TableCall& call) {
  const TableShape& shape = call.shape;
  return call.session != 0 && call.id.size() == 16 &&
         call.id.find_first_not_of("0123456789abcdef") == std::string::npos && shape.rows > 0 &&
         shape.rows <= 4 * kMaxNodes && shape.dim > 0 && shape.dim <= kMaxTableDim &&
         static_cast<uint32_t>(shape.optimiser) <= static_cast<uint32_t>(Optimiser::kAdagrad) &&
         std::isfinite(shape.bound);
}

}  // namespace

TableService::TableService(const Resources& resources, const ServeOptions& options)
    : resources_(resources),
      options_(options),
      request_bytes_(kLeastRequestBytes),
      folder_(options.out.empty()
                  ? Path(fmt::format("table-{}-of-{}", options.shard, options.shards))
                  : options.out) {
  const BufferManager& memory = resources.memory;
  const uint64_t fixed = (options.max_connections + kMostUnauthenticated) * kConnectionFootprint;
  const uint64_t least = fixed + CallBytes() + kLeastTableBytes;
  memory.Require(least, "serving",
                 fmt::format(" or lower --max-connections (now {})", options.max_connections));
  minimum_memory_ = memory.BudgetFor(least);
  while (request_bytes_ < kMostTableRequestBytes && 16 * CallBytes() <= memory.available() - least)
    request_bytes_ *= 2;
  table_room_ = memory.available() - fixed - CallBytes();
}

// Each connection has a request, and the one whose turn it is has the rows to add it to.
uint64_t TableService::CallBytes() const {
  return (options_.max_connections + 1) * BufferManager::Charge(request_bytes_);
}

void TableService::Start() {
  resources_.fs.CreateFolders(folder_);
  resources_.fs.SyncFolder(FolderOf(FollowLinks(folder_)));
  lock_ = LockFolder(resources_.fs, folder_);
  connections_ = resources_.memory.Reserve(
      (options_.max_connections + kMostUnauthenticated) * kConnectionFootprint, "connections");
}

void TableService::Answer(const TableCall& call, Caller& caller) {
  using Action = TableCall::Action;
  if (call.action == Action::kRead || call.action == Action::kAdd) {
    Move(call, caller);
    return;
  }
  ExpectOfTable(call.action == Action::kOpen ||
                (call.action == Action::kSave && call.checkpoint > 0));
  caller.KeepWaiting([&](const std::stop_token&) {
    const std::scoped_lock lock(mutex_);
    call.action == Action::kOpen ? Open(call) : TableOf(call).Save(call.checkpoint);
    checkpoint_ = call.checkpoint;
  });
}

void TableService::Open(const TableCall& call) {
  ExpectOfTable(IsSound(call));
  if (table_ && call.session == session_) return;
  const TableShape shape = call.shape.Shard(options_.shard, options_.shards);
  const TableHome home = LocalTableFootprint(shape, TableHome::kMemory) <= table_room_
                             ? TableHome::kMemory
                             : TableHome::kDisk;
  if (const uint64_t need = LocalTableFootprint(shape, home); need > table_room_) {
    // Calls take up to an eighth of what is above the least budget.
    Fail(ErrorKind::kBudget, "its shard of {} needs {} more than its --memory; raise it to {}MiB",
         FormatBytes(shape.bytes()), FormatBytes(need - table_room_),
         CeilDiv(minimum_memory_ + need + CeilDiv(need, 7), MiB(1)));
  }
  const Path folder = folder_ / fmt::format("{}-{}-of-{}", call.id, shape.shard, shape.shards);
  if (call.checkpoint > 0 && resources_.fs.KindOf(folder) == PathKind::kMissing) {
    Fail(ErrorKind::kUsage,
         "it has no {}; start it with the --out and the --shard that it had for this run",
         folder.string());
  }
  if (call.checkpoint == 0) RequireTableSpace(resources_.fs, folder, 2 * shape.bytes());
  table_.reset();
  applied_.clear();
  table_ = OpenLocalTable(resources_, shape, home, folder, call.checkpoint);
  session_ = call.session;
  row_bytes_ = shape.row_bytes();
  rows_ = shape.rows;
  rows_in_memory_ = home == TableHome::kMemory ? shape.rows : 0;
  resources_.monitor.Notice(
      fmt::format("{}: {} {}, from checkpoint {}", folder.string(), FormatBytes(shape.bytes()),
                  home == TableHome::kMemory ? "in memory" : "on disk", call.checkpoint));
}

LearnedTable& TableService::TableOf(const TableCall& call) const {
  if (!table_ || call.session != session_) FailSession();
  return *table_;
}

// The whole request is read before any of it counts, so one that breaks off changes nothing.
void TableService::Move(const TableCall& call, Caller& caller) {
  const bool adds = call.action == TableCall::Action::kAdd;
  ExpectOfTable(call.shape.dim > 0 && call.shape.dim <= kMaxTableDim && call.writer < kMostWriters);
  const uint64_t row_bytes = call.shape.row_bytes();
  ExpectOfTable(call.rows <= request_bytes_ / (sizeof(uint64_t) + row_bytes));
  const Buffer request = resources_.memory.Allocate(request_bytes_, "a request");
  const std::span rows(reinterpret_cast<float*>(request.data()), call.rows * call.shape.stride());
  const std::span ids(reinterpret_cast<uint64_t*>(rows.data() + rows.size()), call.rows);
  caller.Read(std::as_writable_bytes(ids));
  if (adds) caller.Read(std::as_writable_bytes(rows));
  ExpectOfTable(std::ranges::adjacent_find(ids, std::greater_equal()) == ids.end());

  caller.KeepWaiting([&](const std::stop_token&) {
    const std::scoped_lock lock(mutex_);
    LearnedTable& table = TableOf(call);
    ExpectOfTable(row_bytes == row_bytes_ && (ids.empty() || ids.back() < table.shape().rows));
    adds ? Add(call, ids, rows) : table.Read(ids, rows.data());
  });
  if (adds) return;
  caller.Write(std::as_bytes(rows));
  rows_sent_ += ids.size();
}

void TableService::Add(const TableCall& call, LearnedTable::RowIds ids, std::span<float> changes) {
  uint64_t& applied = applied_[call.writer];
  if (call.sequence <= applied) {
    ++repeats_;
    return;
  }
  const size_t stride = table_->shape().stride();
  const auto add = [&, summed = table_->shape().summed()](size_t i, float* to) {
    const float* const change = &changes[i * stride];
    for (size_t c = 0; c < summed; ++c) to[c] += change[c];
    std::copy(change + summed, change + stride, to + summed);
  };
  if (float* const all = table_->resident()) {
    for (size_t i = 0; i < ids.size(); ++i) add(i, all + (ids[i] * stride));
  } else {
    const auto rows = resources_.memory.AllocateArray<float>(changes.size(), "a request");
    table_->Read(ids, rows.data());
    for (size_t i = 0; i < ids.size(); ++i) add(i, &rows[i * stride]);
    try {
      table_->WriteBack(ids, rows.data(), nullptr);
    } catch (...) {
      table_.reset();  // Some of it may be there, so the session cannot go on.
      throw;
    }
  }
  applied = call.sequence;
  rows_updated_ += ids.size();
}

void TableService::AddCounters(ServerStatus& status) const {
  status.counters.insert(status.counters.end(), {{"rows", rows_},
                                                 {"rows_in_memory", rows_in_memory_},
                                                 {"rows_sent", rows_sent_},
                                                 {"rows_updated", rows_updated_},
                                                 {"repeats_ignored", repeats_},
                                                 {"checkpoint", checkpoint_},
                                                 {"peak_rss_bytes", PeakResidentBytes()}});
}

}  // namespace sluice
