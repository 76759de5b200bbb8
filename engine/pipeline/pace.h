#pragma once

#include <algorithm>

namespace sluice {

// Decides what share of the window memory one window takes.
//
// A window that takes all of it needs the fewest passes, but its pass cannot start until the last
// window is consumed, and the processor idles whenever the pass waits for the disk. A smaller one
// starts while compute still has batches. With P the seconds of a full window's pass, I the part
// spent waiting, and C the compute on its batches, a window of share s takes the longer of
//
//   P + (2s - 1) C    (its pass, and the compute that cannot overlap it)   and
//   s (P - I + C)     (all its work, if the processor never idles).
//
// For each batch, the first falls as s falls only if C > P, and the two meet at the share below.
inline double WindowShare(double pass_seconds, double wait_seconds, double compute_seconds) {
  const double slack = compute_seconds - pass_seconds;
  return slack <= 0 ? 1 : std::max(0.5, slack / (slack + wait_seconds));
}

}  // namespace sluice
