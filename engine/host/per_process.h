#pragma once

#include <unistd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace sluice {

// An object that each process has for itself. A child of fork() lacks its parent's threads, shares
// its io_uring rings, and may find any of its locks held. So the child neither uses nor destroys
// the object that it inherits, and opens another when it first needs one. Thread-safe.
template <typename T>
class PerProcess {
 public:
  using Open = std::function<std::unique_ptr<T>()>;

  PerProcess(std::unique_ptr<T> object, Open again)
      : first_(*object), again_(std::move(again)), slot_(new Slot{.object = std::move(object)}) {}
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (slot_.load()->process == getpid()) delete slot_.load();
  }

  // The first process's object. Any process may read those of its members that never change.
  const T& first() const { return first_; }

  // This process's object. If opening it throws, the next call tries again.
  T& Get() {
    Slot* slot = slot_.load();
    if (slot->process != getpid()) {
      auto own = std::make_unique<Slot>();
      if (slot_.compare_exchange_strong(slot, own.get())) slot = own.release();
    }
    const std::scoped_lock lock(slot->mutex);
    if (!slot->object) slot->object = again_();
    return *slot->object;
  }

 private:
  struct Slot {
    pid_t process = getpid();
    std::mutex mutex;
    std::unique_ptr<T> object;
  };

  const T& first_;
  Open again_;
  std::atomic<Slot*> slot_;
};

}  // namespace sluice
