#include "engine/batch/batch_queue.h"

#include <utility>

namespace sluice {

void BatchQueue::Push(Permit permit, Batch batch) {
  const std::scoped_lock lock(mutex_);
  entries_.push_back({std::move(permit), std::move(batch)});
  changed_.notify_all();
}

void BatchQueue::Close(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(closed_, true)) error_ = std::move(error);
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
