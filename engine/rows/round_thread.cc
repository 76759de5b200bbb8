#include "engine/rows/round_thread.h"

#include <utility>

#include "engine/rows/scan_profile.h"

namespace sluice {

void RoundThread::Start(BatchSource deliver) {
  Wait();
  delivery_ = std::async(std::launch::async, [this, deliver = std::move(deliver)] {
    try {
      Profile profile;
      deliver({sink_.queue, stop_.get_token(), profile});
      return profile;
    } catch (...) {
      // The consumer must hear at once, since the loop's thread may be waiting for another rank.
      if (stop_.request_stop()) sink_.queue.Close(std::current_exception());
      throw;
    }
  });
}

void RoundThread::Wait() {
  if (delivery_.valid()) AddUp(delivery_.get(), sink_.profile);
}

Permit RoundThread::Acquire(Semaphore& scratch, uint64_t bytes) {
  try {
    return scratch.Acquire(bytes, stop_.get_token());
  } catch (const Error&) {
    Wait();
    throw;
  }
}

}  // namespace sluice
