// The queue between the thread that loads batches and the thread that computes on them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "engine/batch/batch.h"
#include "sluice/train.h"
#include "storage/base/semaphore.h"

namespace sluice {

// Thread-safe, and bounded in bytes. A producer acquires a permit before it builds a batch, and the
// bytes are free again when the consumer has destroyed both.
class BatchQueue {
 public:
  struct Entry {
    Permit permit;  // First, so that it is released after the batch's memory.
    Batch batch;
  };

  explicit BatchQueue(uint64_t bytes) : memory_(bytes) {}

  Semaphore& memory() { return memory_; }

  void Push(Permit permit, Batch batch);
  // Ends the queue. The consumer gets `error`, if there is one, after the batches before it.
  // Only the first call counts.
  void Close(std::exception_ptr error);

  // Waits for the next batch. Returns nothing once the queue is closed and empty.
  std::optional<Entry> Pop();
  // Calls visit(batch) for the batches that wait, in order, for as long as it returns true.
  void Preview(const std::function<bool(const Batch&)>& visit);

  // The seconds that the consumer takes for one batch, or 0 before its first.
  double compute_seconds() const { return compute_seconds_; }
  void set_compute_seconds(double seconds) { compute_seconds_ = seconds; }

 private:
  Semaphore memory_;
  std::atomic<double> compute_seconds_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  bool closed_ = false;
  std::exception_ptr error_;
};

// The loading thread's end of a queue.
struct BatchSink {
  // Waits until the queue has that many bytes free. Throws kInterrupted if `stop` comes first.
  Permit Acquire(uint64_t bytes) const { return queue.memory().Acquire(bytes, stop); }

  BatchQueue& queue;
  std::stop_token stop;
  Profile& profile;  // Takes the figures of loading. No other thread uses it.
};

// Pushes the batches of one epoch into a sink, in order. It throws soon after the sink's stop.
using BatchSource = std::function<void(const BatchSink&)>;

}  // namespace sluice
