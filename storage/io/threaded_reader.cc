#include "storage/io/threaded_reader.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace sluice {
namespace {

class ThreadedReader final : public Reader {
 public:
  ThreadedReader(IoBackend backend, int threads, BlockingRead read)
      : backend_(backend), max_threads_(threads), read_(read) {}
  ThreadedReader(const ThreadedReader&) = delete;
  ThreadedReader& operator=(const ThreadedReader&) = delete;
  ~ThreadedReader() override { Drain(); }

  void Submit(const File& file, std::span<const ReadRequest> requests) override {
    const std::scoped_lock lock(mutex_);
    Group& group = groups_.emplace_back(Group{.file = &file, .unfinished = requests.size()});
    for (const ReadRequest& request : requests) {
      queue_.push_back({&group, request});
      if (threads_.size() < std::min(max_threads_, queue_.size() + running_)) {
        threads_.emplace_back([this](const std::stop_token& stop) { Serve(stop); });
      }
      queued_.notify_one();
    }
  }

  void Await() override {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return groups_.front().unfinished == 0; });
    const std::exception_ptr error = groups_.front().error;
    groups_.pop_front();
    if (error) std::rethrow_exception(error);
  }

  void Drain() noexcept override {
    std::unique_lock lock(mutex_);
    queue_.clear();
    finished_.wait(lock, [&] { return running_ == 0; });
    groups_.clear();
  }

  IoBackend backend() const override { return backend_; }

 private:
  struct Group {
    const File* file;
    size_t unfinished;
    std::exception_ptr error;
  };

  struct Task {
    Group* group;
    ReadRequest request;
  };

  void Serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (queued_.wait(lock, stop, [&] { return !queue_.empty(); })) {
      const Task task = queue_.front();
      queue_.pop_front();
      ++running_;
      lock.unlock();
      std::exception_ptr error;
      try {
        read_(*task.group->file, task.request);
      } catch (...) {
        error = std::current_exception();
      }
      lock.lock();
      if (error) task.group->error = error;
      --running_;
      if (--task.group->unfinished == 0 || running_ == 0) finished_.notify_one();
    }
  }

  IoBackend backend_;
  size_t max_threads_;
  BlockingRead read_;

  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::condition_variable finished_;
  std::deque<Group> groups_;
  std::deque<Task> queue_;
  size_t running_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::unique_ptr<Reader> OpenThreadedReader(IoBackend backend, int threads, BlockingRead read) {
  return std::make_unique<ThreadedReader>(backend, threads, read);
}

}  // namespace sluice
