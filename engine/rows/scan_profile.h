#pragma once

#include <cstdint>
#include <vector>

#include "sluice/train.h"
#include "storage/base/effort.h"
#include "storage/base/stopwatch.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Where a Profile keeps the figures of one stage.
struct ProfileStage {
  double Profile::* seconds;
  Effort Profile::* effort;
};

inline constexpr ProfileStage kSamplingStage{&Profile::sampling_seconds, &Profile::sampling_effort};
inline constexpr ProfileStage kGatherStage{&Profile::gather_seconds, &Profile::gather_effort};
inline constexpr ProfileStage kComputeStage{&Profile::compute_seconds, &Profile::compute_effort};

// Splits the time since it was made into waiting for the disk and the rest, which is a stage's.
class ScanTimer {
 public:
  explicit ScanTimer(const Scanner& scanner)
      : scanner_(scanner), waited_before_(scanner.stats().wait_seconds) {}

  double Seconds() const { return watch_.Seconds(); }
  double WaitSeconds() const { return scanner_.stats().wait_seconds - waited_before_; }

  void AddTo(Profile& profile, ProfileStage stage) const {
    profile.disk_wait_seconds += WaitSeconds();
    profile.*stage.seconds += Seconds() - WaitSeconds();
    profile.*stage.effort += effort_.Read();
  }

 private:
  const Scanner& scanner_;
  double waited_before_;
  Stopwatch watch_;
  EffortWatch effort_;
};

// Adds the figures of loading and compute in `more`, which another thread or loader has kept.
void AddUp(const Profile& more, Profile& total);

// Sets Profile::rows_per_batch from the input rows of some batches, if there are any.
void RecordRowCounts(std::vector<uint64_t> counts, Profile& profile);

// Adds the scanner's counters to `profile`, and copies its buffer manager's.
void RecordStorage(const Scanner& scanner, Profile& profile);

}  // namespace sluice
