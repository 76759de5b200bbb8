#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

#include "storage/base/fail.h"

namespace sluice {

// Lets calls share a number of bytes, in the order that they ask. Thread-safe.
class Gate {
 public:
  explicit Gate(uint64_t bytes) : bytes_(bytes), free_(bytes) {}

  uint64_t bytes() const { return bytes_; }
  bool crowded() const {
    const std::scoped_lock lock(mutex_);
    return !waiting_.empty();
  }

  // Waits until `bytes`, at most all, are free. They are free again when the result is dropped.
  std::shared_ptr<void> Enter(uint64_t bytes, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto place = waiting_.emplace(waiting_.end());
    const bool entered =
        changed_.wait(lock, stop, [&] { return place == waiting_.begin() && bytes <= free_; });
    waiting_.erase(place);
    changed_.notify_all();
    if (!entered) Fail(ErrorKind::kInterrupted, "interrupted");
    free_ -= bytes;
    lock.unlock();
    return {this, [this, bytes](void*) {
              const std::scoped_lock leaving(mutex_);
              free_ += bytes;
              changed_.notify_all();
            }};
  }

 private:
  uint64_t bytes_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t free_;
  std::list<char> waiting_;
};

}  // namespace sluice
