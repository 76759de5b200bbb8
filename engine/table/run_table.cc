#include "engine/table/run_table.h"

#include <random>

#include "storage/base/fail.h"
#include "storage/format/checksum.h"
#include "storage/table/table_file.h"

namespace sluice {
namespace {

constexpr std::string_view kTableFolder = "table";

// A random number that is not from the seed: two runs with one seed must not share a table.
uint64_t Unique() {
  std::random_device device;
  return (uint64_t{device()} << 32) | device() | 1;
}

std::string Where(uint32_t shards) {
  return shards == 0 ? "in the run's folder" : fmt::format("on {} table servers", shards);
}

}  // namespace

TableMark TableMark::New() { return {.id = HexDigest(Unique())}; }

TableMark TableMark::Parse(const Json& json) {
  return {json.at("id").get<std::string>(), json.at("shards").get<uint32_t>(),
          json.at("checkpoint").get<uint64_t>()};
}

Json TableMark::ToJson() const {
  return {{"id", id}, {"shards", shards}, {"checkpoint", checkpoint}};
}

void CheckTableOptions(const TableOptions& options, int ranks) {
  if (options.memory && !options.servers.empty()) {
    Fail(ErrorKind::kUsage,
         "--table-memory does not combine with --table-servers; each server has its own --memory");
  }
  if (ranks > 1 && options.servers.empty()) {
    Fail(ErrorKind::kUsage,
         "{} ranks can share a learned table only through --table-servers; start them with "
         "`sluice serve --role table`",
         ranks);
  }
}

TableHome ChooseHome(const TableShape& shape, const TableOptions& options, uint64_t room) {
  if (!options.servers.empty()) return TableHome::kServers;
  const bool fits = shape.bytes() <= options.memory.value_or(UINT64_MAX) &&
                    TableFootprint(shape, TableHome::kMemory) <= room;
  return fits ? TableHome::kMemory : TableHome::kDisk;
}

uint64_t TableFootprint(const TableShape& shape, TableHome home) {
  return home == TableHome::kServers ? ShardedTable::kFootprint : LocalTableFootprint(shape, home);
}

void RequireTableSpace(FileSystem& fs, const Path& folder, uint64_t bytes) {
  if (const uint64_t free = FreeSpaceFor(fs, folder); free < bytes) {
    Fail(ErrorKind::kBudget,
         "{}: the nodes' vectors and their checkpoints need {}, but the disk has {} free; free "
         "some, or make the vectors shorter",
         folder.string(), FormatBytes(bytes), FormatBytes(free));
  }
}

void VerifyTable(const Resources& resources, const Path& run, const TableShape& shape,
                 const TableMark& mark, VerifyReport& report) {
  if (mark.checkpoint == 0 || mark.shards > 0) return;
  report.bytes +=
      LearnedTableFile::Verify(resources, run / kTableFolder, shape.bytes(), mark.checkpoint);
  report.files += 3;
}

RunTable::RunTable(const Resources& resources, const TableShape& shape, TableHome home,
                   const Place& place)
    : resources_(resources), shape_(shape), home_(home), ranks_(place.ranks.all()) {
  if (home != TableHome::kServers) return;
  auto table = std::make_unique<ShardedTable>(resources, shape, place.options.servers,
                                              place.network, place.dataset_digest, ranks_.rank());
  sharded_ = table.get();
  table_ = std::move(table);
}

void RunTable::Open(const Path& run, TableMark& mark) {
  const uint32_t shards = sharded_ == nullptr ? 0 : sharded_->shards();
  if (mark.checkpoint > 0 && mark.shards != shards) {
    Fail(ErrorKind::kUsage,
         "{}: its table is {}, not {}; resume it there, or start a new run with --init-from",
         run.string(), Where(mark.shards), Where(shards));
  }
  mark.shards = shards;
  if (sharded_ == nullptr) {
    table_ = OpenLocalTable(resources_, shape_, home_, run.empty() ? run : run / kTableFolder,
                            mark.checkpoint);
    return;
  }
  const uint64_t session = Unique();
  if (ranks_.rank() == 0) sharded_->Open(mark.id, mark.checkpoint, session);
  sharded_->Join(ranks_.Least(ranks_.rank() == 0 ? session : UINT64_MAX));
}

void RunTable::Save(TableMark& mark, const std::function<void()>& record) {
  ranks_.Least(0);
  ++mark.checkpoint;
  if (ranks_.rank() == 0) {
    table_->Save(mark.checkpoint);
    record();
  }
  ranks_.Least(0);
}

}  // namespace sluice
