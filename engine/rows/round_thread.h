// What packing and slicing share. Both write a *round* of batches to scratch files with one pass
// over the rows, while a second thread reads back the round before.
#pragma once

#include <functional>
#include <future>
#include <stop_token>

#include "engine/batch/batch_queue.h"

namespace sluice {

// The memory of the thread that each open scratch file has. A round has more of those than a
// process's overhead allows for. Half is our libraries' thread-local data, and half is heap.
inline constexpr uint64_t kFileThreadBytes = KiB(512);

// The thread that reads rounds back and pushes their batches. A source declares it as its last
// member, so that it is stopped before anything that it uses is destroyed.
class RoundThread {
 public:
  explicit RoundThread(const BatchSink& sink)
      : sink_(sink), pass_on_(sink.stop, [this] { stop_.request_stop(); }) {}
  RoundThread(const RoundThread&) = delete;
  RoundThread& operator=(const RoundThread&) = delete;
  ~RoundThread() { stop_.request_stop(); }

  // Waits for the round before, and then calls deliver(sink) in the background.
  void Start(BatchSource deliver);
  // Waits for the round that is being delivered, and throws its error if it has one.
  void Wait();
  // Acquires scratch space that a delivery will free, or throws that delivery's error.
  Permit Acquire(Semaphore& scratch, uint64_t bytes);

 private:
  BatchSink sink_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> pass_on_;
  std::future<Profile> delivery_;  // Last, so that its destructor waits before the rest goes.
};

}  // namespace sluice
