// The loop of `embed`: walk, train on the walks, and now and then save the table.
#include "engine/embed/embed.h"

#include <cmath>

#include "engine/embed/embed_run.h"
#include "engine/embed/walker.h"
#include "engine/link/collect_links.h"
#include "engine/link/link_splits.h"
#include "engine/run/run_start.h"
#include "engine/table/warm_start.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

constexpr uint64_t kFewSweeps = 8;

static_assert(kCollectWarmLinksBytes <= WarmStart::kFootprint, "The plan has that much");

struct EmbedJob {
  const Resources& resources;
  const EmbedConfig& config;
  const Recipe& recipe;
  const EmbedShapes& plan;
  Ranks& ranks;
};

class Embedder {
 public:
  Embedder(const EmbedJob& job, const Graph& dataset, RunTable& table, bool resumes)
      : job_(job),
        options_(job.config.options),
        ranks_(job.ranks.all()),
        monitor_(job.resources.monitor),
        table_(table),
        unstoppable_{
            job.resources.fs, job.resources.memory, job.resources.pool, job.resources.scratch,
            silent_,          job.resources.io} {
    const Resources& resources = job.resources;
    if (is_root() && resumes) writer_ = ResumeEmbedRun(resources.fs, job.config, progress_);
    if (!resumes) progress_.table = TableMark::New();
    progress_ = ParseEmbedProgress(kRankZero, FromRankZero(ranks_, ToJson(progress_)));
    if (progress_.finished) {
      if (writer_) ReopenEmbedRun(*writer_, job.config, progress_);  // Mends the log of metrics.
      return;
    }

    std::optional<WarmStart> warm;
    if (is_root() && !options_.init_from.empty() && progress_.table.checkpoint == 0) {
      warm.emplace(resources, options_.init_from,
                   ReadRunResults(resources.fs, options_.init_from).vectors, options_.dim,
                   options_.out);
    }
    std::optional<TrainedLinks> links;
    if (is_root() && !resumes) {
      links =
          CollectTrainedLinks(resources, dataset, LinksOf(resources, dataset), options_.init_from);
    }
    graph_.emplace(resources, job.recipe, dataset);
    if (links) writer_ = CreateEmbedRun(resources, dataset, job.config, progress_, *links);
    links.reset();
    if (resumes) Say(fmt::format("resuming after {} pairs", progress_.pairs()));
    const bool fresh = progress_.table.checkpoint == 0;
    table_.Open(options_.out, progress_.table);
    if (writer_ && resumes) ReopenEmbedRun(*writer_, job.config, progress_);
    if (warm) progress_.warm_nodes = warm->Fill(dataset, table_.table(), job.recipe.layout);
    if (fresh && !options_.init_from.empty()) Save();
  }

  EmbedReport Run() {
    const uint64_t first_pair = progress_.pairs();
    if (graph_) {
      const WalkGraph& graph = *graph_;
      while (progress_.epochs.size() < options_.epochs) TrainEpoch(graph);
      Finish();
    }
    EmbedReport report = ReportOf(progress_);
    report.resumed_at_pair = first_pair;
    report.profile = profile_;
    report.table = job_.plan.table;
    report.table.warm_nodes = progress_.warm_nodes;
    if (graph_) table_.table().Record(report.table);
    return report;
  }

 private:
  // In the order of Channel::Least, so that the most urgent vote of any rank wins.
  enum Vote : uint64_t { kStop, kSave, kGoOn };

  bool is_root() const { return ranks_.rank() == 0; }
  void Say(std::string_view text) const {
    if (is_root()) monitor_.Notice(text);
  }

  void TrainEpoch(const WalkGraph& graph) {
    const Recipe& recipe = job_.recipe;
    const EmbedShapes& plan = job_.plan;
    const uint64_t epoch = progress_.epochs.size();
    const std::string stage = fmt::format("epoch {}/{}", epoch + 1, options_.epochs);
    const auto report = [&](uint64_t walks) {
      monitor_.Report({stage, recipe.line() ? "edges" : "walks", walks, recipe.walks});
    };
    const PairJob pairs{
        unstoppable_,
        recipe,
        plan,
        graph,
        table_.table(),
        profile_,
        [&](const PairTally& more, uint64_t walks, const std::optional<Cursor>& cursor) {
          report(walks);
          Advance(more, cursor);
        }};
    const uint64_t step = ranks_.Least(plan.stretch) * ranks_.size();
    report(progress_.cursor.walks);
    watch_ = {};
    while (progress_.cursor.walks < recipe.walks) {
      const Cursor from = progress_.cursor;
      const uint64_t end = from.FirstCentre() > 0 ? from.sweep_end : recipe.walks;
      const Walks walks = WalkOrSave(graph, {epoch,
                                             {from.walks, std::min(from.walks + step, end)},
                                             plan.tile,
                                             static_cast<uint32_t>(ranks_.rank()),
                                             static_cast<uint32_t>(ranks_.size())});
      (plan.home == TableHome::kDisk ? Sweep : TrainInOrder)(pairs, walks, from);
    }
    const PairTally tally = std::exchange(progress_.tally, {});
    const EmbedEpoch& done = progress_.epochs.emplace_back(EmbedEpoch{
        std::exchange(progress_.seconds, 0),
        tally.loss / static_cast<double>(std::max<uint64_t>(tally.pairs, 1)), tally.pairs});
    progress_.cursor = {};
    Say(fmt::format("{}: loss {:.4f}, {} pairs, {:.2f} s", stage, done.loss, done.pairs,
                    done.seconds));
    if (progress_.epochs.size() < options_.epochs) Save();
  }

  Walks WalkOrSave(const WalkGraph& graph, const Stretch& stretch) {
    const Stopwatch watch;
    try {
      Scanner scanner(job_.resources, job_.plan.graph_scan, job_.plan.caching);
      Walks walks = Walk(scanner, job_.recipe, graph, stretch, job_.plan.wave);
      profile_.walking_seconds += watch.Seconds();
      return walks;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInterrupted) throw;
    }
    // The other ranks hear of a failure where they next pause.
    job_.ranks.CheckPeers();
    if (ranks_.size() > 1) Fail(ErrorKind::kInterrupted, "interrupted; go on with --resume");
    Stop();
  }

  void Advance(const PairTally& more, const std::optional<Cursor>& cursor) {
    std::array sums = {more.loss, static_cast<double>(more.pairs)};
    ranks_.Sum(sums);
    if (!std::isfinite(sums[0])) {
      Fail(ErrorKind::kDiverged,
           "training diverged: the loss is not finite. The last good checkpoint is kept; lower "
           "--lr");
    }
    progress_.tally.Add({sums[0], static_cast<uint64_t>(sums[1])});
    progress_.seconds += watch_.Lap();
    if (!cursor) return;
    progress_.cursor = *cursor;
    Vote own = is_root() && since_save_.Seconds() >= options_.checkpoint_seconds ? kSave : kGoOn;
    if (monitor_.stop().stop_requested()) own = kStop;
    const uint64_t vote = ranks_.Least(own);
    if (vote == kStop) Stop();
    if (vote == kSave) Save();
  }

  [[noreturn]] void Stop() {
    Save();
    Fail(ErrorKind::kInterrupted,
         "interrupted after {} pairs, which are saved; go on with --resume", progress_.pairs());
  }

  void Save() {
    const Stopwatch watch;
    table_.Save(progress_.table, [&] { SaveEmbedRun(*writer_, progress_); });
    profile_.checkpoint_seconds += watch.Seconds();
    since_save_ = watch_ = {};
  }

  void Finish() {
    const Stopwatch watch;
    if (is_root()) {
      // Only a run of format 1 has kept no links.
      const UntrainedRows rows = TrainedLinks::KeptBy(job_.resources.fs, options_.out)
                                     ? UntrainedRows::kZero
                                     : UntrainedRows::kRandom;
      uint64_t untrained = 0;
      const auto write = [&](BlockFileWriter& writer) {
        ScanVectors(job_.resources, table_.table(), job_.recipe.layout, rows,
                    [&](std::span<const float> values) {
                      for (size_t first = 0; first < values.size(); first += options_.dim)
                        untrained += IsZero(values.subspan(first, options_.dim)) ? 1 : 0;
                      writer.AppendValues(values);
                    });
      };
      progress_.vectors[std::string(kOutputVectors)] =
          SaveVectors(job_.resources, options_.out, kOutputVectors, progress_.table.checkpoint + 1,
                      options_.dim, write);
      if (untrained > 0)
        Say(fmt::format("{} nodes were the centre of no pair, and their vectors are zero",
                        untrained));
    }
    profile_.checkpoint_seconds += watch.Seconds();
    progress_.finished = true;
    Save();
    table_.table().Trim();
  }

  const EmbedJob& job_;
  const EmbedOptions& options_;
  Channel& ranks_;
  Monitor& monitor_;
  RunTable& table_;
  // Training stops only where the table can be saved, so its reads ignore the caller's stop.
  Monitor silent_;
  Resources unstoppable_;
  std::optional<WalkGraph> graph_;   // Unset if there is nothing left to do.
  std::optional<RunFolder> writer_;  // Only rank 0 has the run folder.
  EmbedProgress progress_;
  EmbedProfile profile_;
  Stopwatch watch_;
  Stopwatch since_save_;
};

EmbedReport PlanAndRun(const Resources& resources, const Path& folder, const EmbedOptions& given,
                       Ranks& ranks, const NetworkOptions& network) {
  // The other ranks may lack the flags that a resumed run has saved.
  if (ranks.rank() == 0) {
    CheckRows(given);
    RefuseIf(given.out.empty() && !given.dry_run, "--out is empty; name the run's folder");
  }
  CheckTableOptions(given.table, ranks.size());
  const Graph dataset(resources, folder, Portion::kGraph);
  RefuseTyped(dataset, "`sluice embed`");
  const DatasetInfo& info = dataset.info();
  if (info.edges == 0) Fail(ErrorKind::kInput, "{}: has no edge to learn from", folder.string());
  EmbedConfig config{given, Absolute(folder), info.digest, info.nodes};
  config.options.init_from = Absolute(given.init_from);
  const RunStart start(resources, ranks, config);
  const EmbedOptions& options = config.options;

  const Recipe recipe(options, info);
  const uint64_t history_bytes = options.epochs * kHistoryBytesPerEpoch;
  const EmbedShapes plan(resources, recipe, dataset, ranks.size(),
                         history_bytes + start.mpi_bytes());
  resources.scratch.Require(plan.summary.scratch_bytes);
  EmbedReport report{.table = plan.table};
  start.RequireSpace(TableDiskBytes(plan.table) + (info.nodes * options.dim * sizeof(float)) +
                     (LinkSplits::MostTraining(info) * sizeof(uint64_t)));
  if (const uint64_t sweeps = plan.summary.sweeps * options.epochs;
      sweeps > 0 && sweeps < kFewSweeps) {
    resources.monitor.Notice(
        fmt::format("the table is on disk and is swept only {} times, which costs quality; raise "
                    "--{} or --sweeps",
                    sweeps, recipe.line() ? "samples" : "walks"));
  }
  if (!options.dry_run) {
    const Reservation mpi = start.Begin();
    const Reservation history = resources.memory.Reserve(history_bytes, "the history");
    RunTable table(resources, recipe.shape, plan.home,
                   {options.table, network, ranks, info.digest});
    start.WaitForAll();
    const EmbedJob job{resources, config, recipe, plan, ranks};
    report = Embedder(job, dataset, table, start.resumes()).Run();
  }
  start.WaitForAll();
  report.plan = plan.summary;
  return report;
}

}  // namespace

EmbedReport Embed(const Resources& resources, const Path& dataset, const EmbedOptions& options,
                  const ProcessGroup& group) {
  return InProcessGroup(group, [&](Ranks& ranks) {
    return PlanAndRun(resources, dataset, options, ranks, group.network);
  });
}

}  // namespace sluice
