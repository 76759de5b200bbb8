// A training run's state: where it starts from, and when and how it is saved.
#pragma once

#include <optional>

#include "engine/run/train_run.h"
#include "engine/train/training_job.h"
#include "storage/base/stopwatch.h"

namespace sluice {

// Every rank makes each call, and only rank 0 sees the run's folder.
class Checkpointer {
 public:
  // The host memory that it takes, in bytes.
  static uint64_t Footprint(const TrainingJob& job);

  // Creates the run, perhaps from --init-from, or resumes it; and opens the job's table.
  Checkpointer(const TrainingJob& job, bool resumes);

  Checkpoint& state() { return state_; }
  // Whether this rank writes a run's folder.
  bool writes() const { return writer_.has_value(); }

  // Whether --checkpoint-seconds have passed since the last Save.
  bool IsDue() const;
  // Throws kDiverged, and keeps the last checkpoint, if a weight is not finite.
  void Save();
  // The time that Save has taken in all.
  double seconds() const { return seconds_; }

 private:
  bool TableStartsWarm() const;
  void Open(bool resumes);
  void Create();
  void Resume();

  const TrainingJob& job_;
  Checkpoint state_;
  std::optional<RunWriter> writer_;
  Stopwatch since_save_;
  double seconds_ = 0;
};

}  // namespace sluice
