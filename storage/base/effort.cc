#include "storage/base/effort.h"

#include <ctime>
#include <utility>

namespace sluice {
namespace {

thread_local Effort beyond_clock;  // This thread's account, less its own processor time.

Effort Account() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  const double own = static_cast<double>(now.tv_sec) + (1e-9 * static_cast<double>(now.tv_nsec));
  return Effort{own, own} += beyond_clock;
}

Effort Between(const Effort& start, const Effort& end) {
  return {end.work_seconds - start.work_seconds, end.chain_seconds - start.chain_seconds};
}

}  // namespace

EffortWatch::EffortWatch() : start_(Account()) {}

Effort EffortWatch::Read() const { return Between(start_, Account()); }

Effort EffortWatch::Lap() {
  const Effort start = std::exchange(start_, Account());
  return Between(start, start_);
}

void EffortWatch::Replace(const Effort& effort) const { beyond_clock += Between(Read(), effort); }

}  // namespace sluice
