#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "storage/base/arithmetic.h"

namespace sluice {

// The threads that do an engine's computing. Several callers may share it at once.
class ThreadPool {
 public:
  // `worker` is below threads(), and no two tasks of one call run on the same worker at once, so it
  // can index scratch space. Which worker gets which task varies from run to run.
  using Body = std::function<void(size_t task, int worker)>;

  // `threads` counts the caller of ParallelFor, which works too.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Runs body for each task in [0, tasks), and returns when all have ended. If one throws, tasks
  // not yet started are skipped and the first exception reaches the caller. A task may call it too.
  void ParallelFor(size_t tasks, const Body& body);

  // How many pieces to cut each of `tasks` into, so that there are enough for every thread.
  size_t PiecesFor(size_t tasks) const;
  // Cuts [0, count) into at most `pieces` ranges, and runs body(range) for each as a task. No range
  // is cut to be shorter than `least`.
  void ParallelRanges(size_t count, size_t pieces, size_t least,
                      const std::function<void(Range)>& body);

 private:
  struct Job;

  void Serve();
  void Work(Job& job, int worker);

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable left_;
  std::vector<Job*> jobs_;
  std::atomic<uint64_t> posts_ = 0;
  bool closed_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace sluice
