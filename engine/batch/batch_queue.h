#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "engine/batch/batch.h"

namespace sluice {

// Between one producer and one consumer, and bounded in bytes. The producer claims bytes before it
// builds a batch, and they come back when the consumer has destroyed it.
class BatchQueue {
 public:
  struct Entry {
    Batch batch;
    uint64_t claimed = 0;
  };

  explicit BatchQueue(uint64_t bytes) : bytes_(bytes), free_(bytes) {}

  // Waits until `bytes` are free. Throws kInterrupted if `stop` comes first.
  void Claim(uint64_t bytes, const std::stop_token& stop);
  void Release(uint64_t bytes);
  // Likewise, until nothing is claimed.
  void AwaitIdle(const std::stop_token& stop) {
    Claim(bytes_, stop);
    Release(bytes_);
  }

  void Push(Entry entry);
  // There will be no more. The consumer gets `error`, if any, after the batches before it.
  void Close(std::exception_ptr error);

  // Waits for the next batch. Returns nothing once the queue is closed and empty.
  std::optional<Entry> Pop();

  // Calls visit(batch) for those that wait, in order, for as long as it returns true.
  void Preview(const std::function<bool(const Batch&)>& visit);

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t bytes_;
  uint64_t free_;
  std::deque<Entry> entries_;
  bool closed_ = false;
  std::exception_ptr error_;
};

}  // namespace sluice
