#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>

namespace sluice {

// Counts the turns that are done, for threads that wait on that. The first error ends all waits.
class Sequencer {
 public:
  explicit Sequencer(size_t done) : done_(done) {}

  void Await(size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return done_ >= count || error_; });
    if (error_) std::rethrow_exception(error_);
  }
  void CheckError() { Await(0); }

  void Finish() {
    const std::scoped_lock lock(mutex_);
    ++done_;
    changed_.notify_all();
  }
  void Fail(const std::exception_ptr& error) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = error;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t done_;
  std::exception_ptr error_;
};

}  // namespace sluice
