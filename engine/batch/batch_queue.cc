#include "engine/batch/batch_queue.h"

#include <utility>

#include "storage/base/fail.h"

namespace sluice {

void BatchQueue::Claim(uint64_t bytes, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return free_ >= bytes; })) {
    FailInterrupted();
  }
  free_ -= bytes;
}

void BatchQueue::Release(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  free_ += bytes;
  changed_.notify_all();
}

void BatchQueue::Push(Entry entry) {
  const std::scoped_lock lock(mutex_);
  entries_.push_back(std::move(entry));
  changed_.notify_all();
}

void BatchQueue::Close(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  error_ = std::move(error);
  changed_.notify_all();
}

void BatchQueue::Preview(const std::function<bool(const Batch&)>& visit) {
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    if (!visit(entry.batch)) return;
  }
}

std::optional<BatchQueue::Entry> BatchQueue::Pop() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closed_ || !entries_.empty(); });
  if (entries_.empty()) {
    if (error_) std::rethrow_exception(error_);
    return std::nullopt;
  }
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  return entry;
}

}  // namespace sluice
