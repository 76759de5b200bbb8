#pragma once

#include <deque>
#include <memory>

#include "sluice/loader.h"
#include "storage/base/arithmetic.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// Memory for one array of each batch that a host is given. A few buffers take turns, since fresh
// pages are slow. One that the host still has at its next turn becomes the host's own.
template <typename T>
class BufferRing {
 public:
  static uint64_t Footprint(uint64_t count, size_t depth) { return depth * ChargeFor<T>(count); }

  // From now on, `depth` arrays of `count` are charged to `memory`. The count never falls.
  void Reserve(BufferManager& memory, uint64_t count, size_t depth) {
    if (count <= count_) return;
    buffers_.clear();
    reserved_ = {};
    reserved_ = memory.Reserve(Footprint(count, depth), "a batch");
    count_ = count;
    depth_ = depth;
  }

  uint64_t count() const { return count_; }

  SharedArray<T> Take(uint64_t count) {
    if (count == 0) return {};
    std::shared_ptr<Owned> buffer;
    if (buffers_.size() == depth_) {
      // The host's writes happen before its copy is dropped, and so before this sees that.
      if (buffers_.front().use_count() == 1) buffer = buffers_.front();
      std::atomic_thread_fence(std::memory_order_acquire);
      buffers_.pop_front();
    }
    if (!buffer) buffer = std::make_shared<Owned>(count_);
    buffers_.push_back(buffer);
    return {buffer->values.span().first(count), buffer};
  }

 private:
  // A buffer may outlive the loader's budget, so it has a budget to itself.
  struct Owned {
    explicit Owned(uint64_t count)
        : memory(Footprint(count, 1)), values(memory.AllocateArray<T>(count, "a batch")) {}

    BufferManager memory;
    Array<T> values;
  };

  Reservation reserved_;
  uint64_t count_ = 0;
  size_t depth_ = 0;
  std::deque<std::shared_ptr<Owned>> buffers_;
};

}  // namespace sluice
