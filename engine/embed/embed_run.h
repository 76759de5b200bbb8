// What a run of `embed` keeps in its folder. docs/format.md gives the bytes.
#pragma once

#include "engine/embed/embed_options.h"
#include "engine/embed/pair_trainer.h"
#include "engine/run/run_folder.h"
#include "engine/run/run_results.h"
#include "engine/run/trained_links.h"
#include "engine/table/run_table.h"

namespace sluice {

struct EmbedConfig {
  static constexpr std::string_view kCommand = "embed";

  // Sets what ToJson has saved, from the file `path`, and checks the options.
  void Load(const Path& path, const Json& json);

  EmbedOptions options;
  Path dataset;  // The data set's absolute path.
  std::string dataset_digest;
  uint64_t nodes = 0;
};

// How far a run has come. With the table, it is all that the job needs to go on.
struct EmbedProgress : RunResults {
  uint64_t pairs() const;

  std::vector<EmbedEpoch> epochs;
  // The position, the sums and the time of the epoch under way.
  Cursor cursor;
  PairTally tally;
  double seconds = 0;

  TableMark table;
  uint64_t warm_nodes = 0;  // The nodes that started from another run's vectors.
};

Json ToJson(const EmbedConfig& config);
Json ToJson(const EmbedProgress& progress);
// An epoch's line in metrics.jsonl. `index` counts from 0.
Json MetricsOf(const EmbedEpoch& epoch, size_t index);
EmbedProgress ParseEmbedProgress(const Path& path, const Json& json);

// The members of a report that outlive the process.
EmbedReport ReportOf(const EmbedProgress& progress);

RunInfo ReadEmbedInfo(FileSystem& fs, const Path& folder);
VerifyReport VerifyEmbedRun(const Resources& resources, const Path& folder);

// Publishes a new run that will train on `links`, and notes in `progress` the nodes behind it.
RunFolder CreateEmbedRun(const Resources& resources, const Graph& dataset,
                         const EmbedConfig& config, EmbedProgress& progress,
                         const TrainedLinks& links);
// Locks the run and reads `progress`. Throws kUsage if `config` would change the result.
RunFolder ResumeEmbedRun(FileSystem& fs, const EmbedConfig& config, EmbedProgress& progress);
// After ResumeEmbedRun, once nothing can refuse the job: records that the run goes on.
void ReopenEmbedRun(RunFolder& run, const EmbedConfig& config, const EmbedProgress& progress);
void SaveEmbedRun(RunFolder& run, const EmbedProgress& progress);

}  // namespace sluice
