#include "engine/train/checkpointer.h"

#include "engine/run/agreement.h"
#include "engine/train/input_table.h"
#include "engine/train/warm_weights.h"
#include "storage/dataset/saved_ids.h"

namespace sluice {
namespace {

// None unless the job has a link view, whose nodes are not found by their ids.
std::vector<RowMove> MovesFromParent(const TrainingJob& job) {
  if (!job.config.has_link_view()) return {};
  FileSystem& fs = job.resources.fs;
  const Path& run = job.options().init_from;
  const auto learned =
      IsEmbedRun(fs, run) ? std::vector<LearnedIds>() : ReadRunConfig(fs, run).link_ends;
  return MovesInto(job.resources, job.dataset, learned, run);
}

}  // namespace

uint64_t Checkpointer::Footprint(const TrainingJob& job) {
  return Checkpoint::Footprint(job.config, job.tensors()) +
         (job.config.warm() ? WarmStart::kFootprint + WarmWeightsFootprint(job) : 0);
}

Checkpointer::Checkpointer(const TrainingJob& job, bool resumes)
    : job_(job), state_(job.resources.memory, job.config, job.tensors()) {
  state_.weights.Initialise(RunKeys(job.options().seed).Weights());
  // A resume that the table refuses must leave the run as it was.
  if (resumes && job.is_root()) {
    writer_ = RunWriter::Resume(job.resources.fs, job.config, state_, [&] { Open(resumes); });
  } else {
    Open(resumes);
  }
  if (TableStartsWarm()) Save();
}

bool Checkpointer::TableStartsWarm() const {
  return job_.table != nullptr && job_.config.warm() && state_.progress.table.checkpoint == 0;
}

void Checkpointer::Open(bool resumes) {
  const TrainOptions& options = job_.options();
  if (resumes) Resume();
  // A parent whose vectors do not fit is refused before the run is made.
  std::optional<WarmStart> warm;
  if (job_.is_root() && TableStartsWarm()) {
    warm.emplace(job_.resources, options.init_from,
                 ReadRunResults(job_.resources.fs, options.init_from).vectors, options.learned.dim,
                 options.out, MovesFromParent(job_));
  }
  if (!resumes) Create();
  if (job_.table != nullptr) job_.table->Open(state_.progress, warm ? &*warm : nullptr);
}

void Checkpointer::Create() {
  if (job_.table != nullptr) state_.progress.table = TableMark::New();
  if (job_.config.warm()) {
    if (job_.is_root()) job_.task->InheritFromParent(state_);
    AgreeOnCheckpoint(job_.ranks.all(), state_);
  }
  if (job_.options().out.empty() || !job_.is_root()) return;
  writer_ = RunWriter::Create(job_.resources.fs, job_.dataset, job_.config, state_,
                              [&](const Path& folder) {
                                if (job_.table != nullptr && !job_.config.has_link_view())
                                  SaveIdMap(job_.resources, job_.dataset, folder / kIdsFolder);
                                job_.task->RecordExamples(folder, state_.progress);
                              });
}

void Checkpointer::Resume() {
  RunProgress& progress = state_.progress;
  if (job_.is_root()) job_.task->Resume(progress);
  AgreeOnCheckpoint(job_.ranks.all(), state_);
  if (!job_.is_root()) return;
  job_.resources.monitor.Notice(fmt::format("resuming after {} epochs and {} batches",
                                            progress.epochs.size(), progress.partial.batches));
}

// Rank 0 saves by itself, unless there is a table that all the ranks write.
bool Checkpointer::IsDue() const {
  const bool due = job_.is_root() && since_save_.Seconds() >= job_.options().checkpoint_seconds;
  return job_.table == nullptr ? due : job_.ranks.all().Least(due ? 0 : 1) == 0;
}

void Checkpointer::Save() {
  const Stopwatch watch;
  job_.CheckFinite(state_.weights.values());
  if (state_.averager && !state_.averager->finite()) job_.FailDiverged();
  const auto record = [&] {
    if (writer_) writer_->Save(state_);
  };
  if (job_.table == nullptr || state_.progress.finished) {  // The test changes no row.
    record();
  } else {
    job_.table->Save(state_.progress, record);
  }
  seconds_ += watch.Seconds();
  since_save_ = {};
}

}  // namespace sluice
