// Work and span (Blumofe and Leiserson 1999), measured in threads' processor time.
//
// Each thread keeps an account. What it runs itself adds to both its work and its chain. A parallel
// loop adds the work of all its tasks, and the chain of the longest.
#pragma once

#include "sluice/runtime.h"

namespace sluice {

// Reads the account of the thread that made it. Only that thread may use it.
class EffortWatch {
 public:
  EffortWatch();

  Effort Read() const;
  // Returns Read() and starts again.
  Effort Lap();
  // Takes what the thread has done since the start off its account, and puts `effort` there.
  void Replace(const Effort& effort) const;

 private:
  Effort start_;
};

}  // namespace sluice
