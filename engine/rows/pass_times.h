// How large a share of the memory a window should take, from the times of the passes so far.
//
// A window that takes all the memory needs the fewest passes, but its pass cannot start until the
// last window is consumed, and the processor idles whenever the pass waits for the disk. A smaller
// one starts while compute still has batches. With P the seconds of a full window's pass, I the
// part spent waiting, and C the compute on its batches, a window of share s takes the longer of
//
//   P + (2s - 1) C    (its pass, and the compute that cannot overlap it)   and
//   s (P - I + C)     (all its work, if the processor never idles).
//
// For each batch, the first falls as s falls only if C > P, and the two meet at Share().
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace sluice {

class PassTimes {
 public:
  // Only the fastest pass counts, since a stall of the disk, fresh pages and compute that runs
  // beside a pass can only slow it.
  void Add(double seconds, double wait_seconds, size_t batches) {
    most_batches_ = std::max(most_batches_, batches);
    // A short window may read only a part of the file.
    if (seconds >= seconds_ || 2 * batches < most_batches_) return;
    seconds_ = seconds;
    wait_seconds_ = wait_seconds;
  }

  // `compute_seconds` is for one batch.
  double Share(double compute_seconds) const {
    const double slack = (compute_seconds * static_cast<double>(most_batches_)) - seconds_;
    return slack <= 0 ? 1 : std::max(0.5, slack / (slack + wait_seconds_));
  }

 private:
  double seconds_ = INFINITY;
  double wait_seconds_ = 0;
  size_t most_batches_ = 0;
};

}  // namespace sluice
