#pragma once

#include "sluice/train.h"
#include "storage/base/stopwatch.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Splits the time since it was made into waiting for the disk and the rest.
class ScanTimer {
 public:
  explicit ScanTimer(const Scanner& scanner)
      : scanner_(scanner), waited_before_(scanner.stats().wait_seconds) {}

  double Seconds() const { return watch_.Seconds(); }
  double WaitSeconds() const { return scanner_.stats().wait_seconds - waited_before_; }

  void AddTo(Profile& profile, double Profile::* rest) const {
    profile.disk_wait_seconds += WaitSeconds();
    profile.*rest += Seconds() - WaitSeconds();
  }

 private:
  const Scanner& scanner_;
  double waited_before_;
  Stopwatch watch_;
};

// Adds the figures of loading and compute in `more`, which another thread or loader has kept.
void AddUp(const Profile& more, Profile& total);

// Adds the scanner's counters to `profile`, and copies its buffer manager's.
void RecordStorage(const Scanner& scanner, Profile& profile);

}  // namespace sluice
