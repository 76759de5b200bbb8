#include "storage/shards/cut.h"

#include <algorithm>
#include <deque>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/base/machine.h"
#include "storage/dataset/manifest.h"
#include "storage/format/block_stream.h"
#include "storage/format/publish.h"
#include "storage/shards/shard_map.h"
#include "storage/shards/shard_options.h"

namespace sluice {
namespace {

constexpr std::string_view kGraphFolder = "graph";
constexpr uint32_t kMostOpenShards = 128;
constexpr uint64_t kFilesPerShard = 2;

uint64_t StreamsFootprint(uint64_t writers) {
  return ByteStream::Footprint(kLeastStreamBuffer) +
         (writers * BlockFileWriter::Footprint(kLeastStreamBuffer));
}

class Cutter {
 public:
  Cutter(const Resources& resources, const Graph& dataset, const ShardMap& map, const Path& out)
      : resources_(resources), dataset_(dataset), map_(map), out_(out) {}

  void WriteGraph() {
    const Path folder = out_ / kGraphFolder;
    resources_.fs.CreateFolders(folder);
    for (const auto& [name, record] : dataset_.manifest().columns) {
      if (name != column::kFeatures && name != column::kHaloFeatures) CopyFile(name, folder);
    }
    Finish(folder, Portion::kGraph, 0, {});
  }

  // One pass over the features.
  void WriteRows(Range shards) {
    const uint64_t buffer = StreamBufferBytes(resources_.memory);
    const auto rows = StreamOf(resources_.memory, dataset_.features().file(), buffer);
    std::deque<BlockFileWriter> writers;
    for (uint64_t shard = shards.begin; shard < shards.end; ++shard) {
      resources_.fs.CreateFolders(FolderOfShard(shard));
      writers.emplace_back(
          resources_, ColumnPath(FolderOfShard(shard), column::kFeatures),
          std::max(kLeastStreamBuffer, RoundDown(buffer / shards.size(), KiB(64))));
    }
    for (uint64_t index = 0; index < map_.runs(); ++index) {
      const ShardMap::Run run = map_.At(index);
      const uint64_t bytes = run.nodes.size() * dataset_.features().row_bytes();
      if (run.shard - shards.begin < shards.size()) {
        CopyAndReport(*rows, bytes, writers[run.shard - shards.begin]);
      } else {
        rows->Skip(bytes);
      }
    }
    for (uint64_t shard = shards.begin; shard < shards.end; ++shard) {
      records_.push_back(writers[shard - shards.begin].Finish());
    }
  }

  void FinishShards() {
    for (uint32_t shard = 0; shard < map_.shards(); ++shard) {
      if (dataset_.info().parts > 0) CopyFile(column::kPartOffsets, FolderOfShard(shard));
      Finish(FolderOfShard(shard), Portion::kRows, shard, records_[shard]);
    }
  }

 private:
  Path FolderOfShard(uint64_t shard) const { return out_ / fmt::format("shard-{}", shard); }

  void CopyAndReport(ByteStream& from, uint64_t bytes, BlockFileWriter& to) {
    for (uint64_t some = 0; bytes > 0; bytes -= some) {
      resources_.monitor.CheckStop();
      CopyBytes(from, some = std::min(bytes, MiB(16)), to);
      resources_.monitor.Report({"cutting", "bytes", done_ += some, dataset_.info().bytes});
    }
  }

  void CopyFile(std::string_view name, const Path& folder) {
    const uint64_t buffer = StreamBufferBytes(resources_.memory);
    const BlockFile& file = dataset_.column(name).file();
    BlockFileWriter writer(resources_, ColumnPath(folder, name), buffer);
    CopyAndReport(*StreamOf(resources_.memory, file, buffer), file.bytes(), writer);
    writer.Finish();
  }

  void Finish(const Path& folder, Portion portion, uint32_t shard, const FileRecord& rows) const {
    Manifest manifest = dataset_.manifest();
    manifest.info.portion = portion;
    manifest.info.shard = shard;
    manifest.info.shards = map_.shards();
    manifest.columns[std::string(column::kFeatures)] = rows;
    WritePortion(resources_.fs, folder, dataset_.folder(), manifest);
    resources_.fs.SyncFolder(folder);
  }

  const Resources& resources_;
  const Graph& dataset_;
  const ShardMap& map_;
  const Path& out_;
  std::vector<FileRecord> records_;
  uint64_t done_ = 0;
};

}  // namespace

ShardReport CutShards(const Resources& resources, const Path& dataset_folder,
                      const ShardOptions& options) {
  CheckRows(options);
  const Graph dataset(resources, dataset_folder);
  RefuseTyped(dataset, "`sluice shard`");
  const DatasetInfo& info = dataset.info();
  if (info.feature_dim == 0) {
    Fail(ErrorKind::kInput, "{}: has no features to cut; import it with --features",
         dataset_folder.string());
  }
  CheckFolderIsFree(resources.fs, options.out, FolderKind::kShards, options.force);
  // Half of the spare files are left to the rest of the process.
  const uint32_t at_once = std::clamp<uint64_t>(SpareOpenFiles() / 2 / kFilesPerShard, 1,
                                                std::min(options.shards, kMostOpenShards));
  const uint64_t least = ShardMap::Footprint(info) + (2 * StreamsFootprint(at_once));
  resources.memory.Require(least, "cutting");
  ShardReport report{.row_bytes = dataset.features().row_bytes(),
                     .minimum_memory = resources.memory.BudgetFor(least)};
  const ShardMap map(resources.memory, dataset, options.shards);
  report.by_parts = map.by_parts();
  for (uint32_t shard = 0; shard < options.shards; ++shard)
    report.rows.push_back(map.RowsOf(shard));
  report.graph_bytes = dataset.TopologyCost(BlockFile::BytesOnDisk);
  if (options.dry_run) return report;

  StagedFolder folder(resources.fs, options.out, FolderKind::kShards, options.force);
  Cutter cutter(resources, dataset, map, folder.staged());
  cutter.WriteGraph();
  for (uint32_t shard = 0; shard < options.shards; shard += at_once) {
    cutter.WriteRows({shard, std::min(shard + at_once, options.shards)});
  }
  cutter.FinishShards();
  folder.Commit();
  return report;
}

}  // namespace sluice
