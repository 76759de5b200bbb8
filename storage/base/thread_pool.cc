#include "storage/base/thread_pool.h"

#include <algorithm>
#include <exception>

#include "storage/base/effort.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

// Waking a sleeping thread costs tens of microseconds, and loops follow one another faster.
constexpr double kSpinSeconds = 100e-6;

template <typename Condition>
void SpinUntil(const Condition& condition) {
  const Stopwatch watch;
  while (!condition() && watch.Seconds() < kSpinSeconds) std::this_thread::yield();
}

// Adds the effort of tasks that need not wait for those in `total`.
void AddBeside(const Effort& more, Effort& total) {
  total.work_seconds += more.work_seconds;
  total.chain_seconds = std::max(total.chain_seconds, more.chain_seconds);
}

}  // namespace

struct ThreadPool::Job {
  const Body& body;
  size_t tasks;
  std::atomic<size_t> next = 0;
  std::atomic<int> helpers = 0;  // Changed under mutex_.
  int workers = 1;
  Effort effort;  // That of the tasks that have ended. Changed under mutex_.
  std::exception_ptr error;
};

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { Serve(); });
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  posted_.notify_all();
}

void ThreadPool::ParallelFor(size_t tasks, const Body& body) {
  if (tasks <= 1 || workers_.empty()) {
    for (size_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const EffortWatch caller;
  Job job{.body = body, .tasks = tasks};
  {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(&job);
    ++posts_;
  }
  posted_.notify_all();
  Work(job, 0);
  SpinUntil([&] { return job.helpers == 0; });
  std::unique_lock lock(mutex_);
  std::erase(jobs_, &job);
  left_.wait(lock, [&] { return job.helpers == 0; });
  lock.unlock();
  caller.Replace(job.effort);
  if (job.error) std::rethrow_exception(job.error);
}

size_t ThreadPool::PiecesFor(size_t tasks) const {
  return std::min<size_t>(threads(), CeilDiv(2 * threads(), std::max<size_t>(tasks, 1)));
}

void ThreadPool::ParallelRanges(size_t count, size_t pieces, size_t least,
                                const std::function<void(Range)>& body) {
  const size_t tasks = std::clamp<size_t>(count / least, 1, pieces);
  if (tasks == 1) {
    body({0, count});
    return;
  }
  ParallelFor(tasks, [&](size_t task, int) { body(ShareOf(count, tasks, task)); });
}

void ThreadPool::Work(Job& job, int worker) {
  Effort done;
  std::exception_ptr error;
  try {
    EffortWatch watch;
    for (size_t task = job.next++; task < job.tasks; task = job.next++) {
      job.body(task, worker);
      AddBeside(watch.Lap(), done);
    }
  } catch (...) {
    job.next = job.tasks;
    error = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  AddBeside(done, job.effort);
  if (!job.error) job.error = std::move(error);
}

void ThreadPool::Serve() {
  std::unique_lock lock(mutex_);
  while (!closed_) {
    const auto open = std::ranges::find_if(jobs_, [](Job* job) { return job->next < job->tasks; });
    if (open == jobs_.end()) {
      const uint64_t seen = posts_;
      lock.unlock();
      SpinUntil([&] { return posts_ != seen; });
      lock.lock();
      posted_.wait(lock, [&] { return closed_ || posts_ != seen; });
      continue;
    }
    Job& job = **open;
    ++job.helpers;
    const int worker = job.workers++;
    lock.unlock();
    Work(job, worker);
    lock.lock();
    if (--job.helpers == 0) left_.notify_all();
  }
}

}  // namespace sluice
