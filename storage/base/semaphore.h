// A weighted semaphore: threads share a number of units, such as bytes, in the order that they ask.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <stop_token>
#include <utility>

namespace sluice {

class Semaphore;

// Some units of a semaphore, which are free again once the permit is destroyed.
class Permit {
 public:
  Permit() = default;
  Permit(Permit&& other) noexcept { *this = std::move(other); }
  Permit& operator=(Permit&& other) noexcept;
  ~Permit() { Release(units_); }

  uint64_t units() const { return units_; }

  // Release frees `units` early, and Split moves them to a new permit. Each takes at most units().
  void Release(uint64_t units);
  Permit Split(uint64_t units);
  // Takes over the units of `other`, which is of the same semaphore.
  void Merge(Permit other);

 private:
  friend class Semaphore;

  Permit(Semaphore* semaphore, uint64_t units) : semaphore_(semaphore), units_(units) {}

  Semaphore* semaphore_ = nullptr;
  uint64_t units_ = 0;
};

// A semaphore is thread-safe, and must outlive its permits.
class Semaphore {
 public:
  explicit Semaphore(uint64_t capacity) : capacity_(capacity), free_(capacity) {}

  uint64_t capacity() const { return capacity_; }
  bool has_waiters() const;

  // Waits until `units` are free. Throws kInterrupted if `stop` comes first, and kBudget if they
  // are more than capacity().
  Permit Acquire(uint64_t units, const std::stop_token& stop);
  // Waits, as Acquire does, until no permit is left.
  void AwaitIdle(const std::stop_token& stop) { Acquire(capacity_, stop); }

 private:
  friend class Permit;

  uint64_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t free_;
  std::list<uint64_t> waiters_;  // The units that each waiter wants, oldest first.
};

}  // namespace sluice
