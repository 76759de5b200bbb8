#include "storage/base/semaphore.h"

#include "storage/base/fail.h"

namespace sluice {

Permit& Permit::operator=(Permit&& other) noexcept {
  Release(units_);
  semaphore_ = other.semaphore_;
  units_ = std::exchange(other.units_, 0);
  return *this;
}

void Permit::Release(uint64_t units) {
  if (units == 0) return;
  units_ -= units;
  const std::scoped_lock lock(semaphore_->mutex_);
  semaphore_->free_ += units;
  semaphore_->changed_.notify_all();
}

Permit Permit::Split(uint64_t units) {
  units_ -= units;
  return {semaphore_, units};
}

void Permit::Merge(Permit other) {
  if (other.units_ > 0) semaphore_ = other.semaphore_;
  units_ += std::exchange(other.units_, 0);
}

bool Semaphore::has_waiters() const {
  const std::scoped_lock lock(mutex_);
  return !waiters_.empty();
}

Permit Semaphore::Acquire(uint64_t units, const std::stop_token& stop) {
  if (units > capacity_)
    Fail(ErrorKind::kBudget, "a step needs {} bytes where {} were planned; raise --memory", units,
         capacity_);
  std::unique_lock lock(mutex_);
  const auto place = waiters_.insert(waiters_.end(), units);
  const bool granted =
      changed_.wait(lock, stop, [&] { return place == waiters_.begin() && units <= free_; });
  waiters_.erase(place);
  changed_.notify_all();
  if (!granted) FailInterrupted();
  free_ -= units;
  return {this, units};
}

}  // namespace sluice
