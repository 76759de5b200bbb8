// The one header that a program needs.
//
//   sluice::Engine engine({.memory = sluice::GiB(8)});
//   sluice::Dataset papers = engine.Open("papers");
//   sluice::TrainReport report = engine.Train(papers, {.epochs = 3, .out = "run"});
//   engine.Predict("run", {.out = "predictions.csv"});
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/cluster.h"
#include "sluice/dataset.h"
#include "sluice/doctor.h"
#include "sluice/embed.h"
#include "sluice/error.h"
#include "sluice/flags.h"
#include "sluice/in_memory.h"
#include "sluice/loader.h"
#include "sluice/partition.h"
#include "sluice/predict.h"
#include "sluice/predictor.h"
#include "sluice/runtime.h"
#include "sluice/train.h"

namespace sluice {

std::string_view Version();

struct Dataset {
  std::filesystem::path folder;
  DatasetInfo info;
};

// Runs jobs inside one memory budget. Every failure is an Error, and leaves no output that looks
// complete. Any thread may call; the jobs of one engine run one at a time, so a hook cannot start
// one; and engines are independent. An engine prints nothing and installs no signal handlers.
//
// No job replaces one of its inputs, or writes on a file of a data set or a run. In a folder,
// `force` removes only the files that Sluice wrote. An output that is a link is followed.
class Engine {
 public:
  using Path = std::filesystem::path;

  explicit Engine(const EngineOptions& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  // The engine's options, with the defaults of `memory` and `threads` filled in.
  const EngineOptions& options() const;
  // This process's rank and the number of ranks, with EngineOptions::mpi. Only rank 0 reads and
  // writes the run, and its settings rule.
  int rank() const;
  int ranks() const;
  // After an error in Train or Embed: whether rank 0 has it too, so that only one of them need
  // print it.
  bool RankZeroKnows() const;

  ImportReport Import(const Path& dataset, const ImportOptions& options, const Hooks& hooks = {});
  // Imports a graph from memory. `options` may name files for whatever the arrays lack.
  ImportReport ImportArrays(const Path& dataset, const GraphArrays& arrays,
                            const ImportOptions& options = {}, const Hooks& hooks = {});
  ImportReport Generate(const Path& dataset, const GenerateOptions& options,
                        const Hooks& hooks = {});
  // Drafts a schema from the tables in `folder`, for ImportOptions::schema.
  DraftReport DraftSchema(const Path& folder, const DraftOptions& options, const Hooks& hooks = {});
  // Writes `child`, which is `parent` with the rows that `options` name. It shares the parent's
  // bytes, and neither needs the other afterwards.
  ImportReport Append(const Dataset& parent, const Path& child, const ImportOptions& options,
                      const Hooks& hooks = {});

  // Reads the manifest, and checks that the files are there at full size.
  Dataset Open(const Path& dataset) const;
  bool IsRun(const Path& folder) const;
  RunInfo OpenRun(const Path& run) const;
  // Checks every byte of a data set or a run.
  VerifyReport Verify(const Path& folder, const Hooks& hooks = {});

  // While METIS runs, for `kMultilevel` and GREM, it catches SIGABRT and SIGTERM and draws from the
  // C library's generator. Both are put back as they were; other threads should not call rand().
  PartitionReport Partition(const Dataset& dataset, const PartitionOptions& options,
                            const Hooks& hooks = {});

  TrainReport Train(const Dataset& dataset, const TrainOptions& options, const Hooks& hooks = {});
  EmbedReport Embed(const Dataset& dataset, const EmbedOptions& options, const Hooks& hooks = {});

  // Predicts with the run's best weights.
  PredictReport Predict(const Path& run, const PredictOptions& options, const Hooks& hooks = {});
  // Scores the run's best weights on a split, with no training.
  EvaluateReport Evaluate(const Path& run, const EvaluateOptions& options, const Hooks& hooks = {});

  ShardReport Shard(const Dataset& dataset, const ShardOptions& options, const Hooks& hooks = {});
  // Serves the data set until hooks.stop is requested.
  ServeReport Serve(const Dataset& dataset, const ServeOptions& options, const Hooks& hooks = {});
  // Asks the server at HOST:PORT for its status.
  ServerStatus Status(const std::string& address, const Hooks& hooks = {}) const;

  // Publishes a page about `run` at `out`, or as RUN/report.html if that is empty, and returns its
  // path. It is checked as any other output is.
  Path SaveReport(const Path& run, std::string_view page, const Path& out, bool force);

  // Each Register returns a path that later jobs, and their schemas, may name in place of a file.
  // It replaces any input of that name. Nothing is copied.
  //
  // Registers the bytes of a file, in pieces, such as an .npy header and then its values. They must
  // stay valid while the input is registered.
  Path Register(std::string_view name, std::vector<std::span<const std::byte>> pieces);
  // Registers a table, which is read as a Parquet file of it would be. This takes over the stream,
  // and holds all its batches.
  Path Register(std::string_view name, ArrowArrayStream& table);
  // Forgets every registered input, and releases the tables.
  void UnregisterAll();

  // Makes `file` an input of every later job, so that none replaces it. For a file that the
  // program has read its options from.
  void AddInput(const Path& file);

  // Measures the disk that holds `folder`, with a temporary file.
  DoctorReport Doctor(const Path& folder, const Hooks& hooks = {});

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace sluice
