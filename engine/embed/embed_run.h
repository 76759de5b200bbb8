// The files of a run of `embed`. docs/format.md gives the bytes.
#pragma once

#include <memory>

#include "engine/embed/pair_trainer.h"
#include "engine/link/trained_links.h"
#include "engine/run/run_folder.h"
#include "engine/table/run_table.h"

namespace sluice {

struct EmbedConfig {
  EmbedOptions options;
  Path dataset;  // Absolute.
  std::string dataset_digest;
  uint64_t nodes = 0;
};

// With the table, all that the job needs to go on.
struct EmbedProgress {
  uint64_t pairs() const;

  std::vector<EmbedEpoch> epochs;
  // Of the epoch under way.
  Cursor cursor;
  PairTally tally;
  double seconds = 0;

  TableMark table;
  RunVectors vectors;  // Those of the last time that it finished.
  bool finished = false;
  uint64_t warm_nodes = 0;
  std::optional<FileRecord> trained_nodes;  // Of the runs behind it. See trained_nodes.h.
};

Json ToJson(const EmbedConfig& config);
Json ToJson(const EmbedProgress& progress);
EmbedConfig ParseEmbedConfig(const Path& path, const Json& json);
EmbedProgress ParseEmbedProgress(const Path& path, const Json& json);

// The parts of a report that outlive the process.
EmbedReport ReportOf(const EmbedProgress& progress);

EmbedConfig ReadEmbedConfig(FileSystem& fs, const Path& folder);
EmbedProgress ReadEmbedProgress(FileSystem& fs, const Path& folder);
RunInfo ReadEmbedInfo(FileSystem& fs, const Path& folder);
VerifyReport VerifyEmbedRun(const Resources& resources, const Path& folder);

// Those of a run of any kind.
RunVectors ReadRunVectors(FileSystem& fs, const Path& folder);

// The one writer of the folder, which stays locked while this lives.
class EmbedWriter {
 public:
  static EmbedWriter Create(const Resources& resources, const Graph& dataset,
                            const EmbedConfig& config, EmbedProgress& progress,
                            const TrainedLinks& links);

  // Reads `progress`. Throws kUsage if `config` would change the result.
  static EmbedWriter Resume(FileSystem& fs, const EmbedConfig& config, EmbedProgress& progress);

  // After Resume, once nothing can refuse it: records that the run goes on, to these epochs.
  void Reopen(const EmbedConfig& config, const EmbedProgress& progress) const;

  void Save(const EmbedProgress& progress) const;

 private:
  EmbedWriter(FileSystem& fs, Path folder, std::unique_ptr<FolderLock> lock)
      : fs_(&fs), folder_(std::move(folder)), lock_(std::move(lock)) {}

  FileSystem* fs_;
  Path folder_;
  std::unique_ptr<FolderLock> lock_;
};

}  // namespace sluice
