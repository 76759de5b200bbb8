#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "storage/memory/buffer_manager.h"

namespace sluice {

// One array of a batch. Its values are in host memory, or on a device, or both. Host code uses it
// as it would an Array, and kernels take placed().
template <typename T>
class BatchArray {
 public:
  BatchArray() = default;
  BatchArray(Array<T> values)  // NOLINT(google-explicit-constructor)
      : size_(values.size()), host_(std::move(values)) {}
  BatchArray(BatchArray&& other) noexcept { *this = std::move(other); }
  BatchArray& operator=(BatchArray&& other) noexcept {
    size_ = std::exchange(other.size_, 0);
    on_device_ = std::exchange(other.on_device_, nullptr);
    host_ = std::move(other.host_);
    return *this;
  }
  ~BatchArray() = default;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // Keeps the first `size` values. The memory of the rest stays charged.
  void Truncate(size_t size) { size_ = size; }
  // The bytes that the array costs the host's budget.
  uint64_t Charge() const { return ChargeFor<T>(host_.size()); }

  // These five require values in host memory.
  T* data() const { return host_.data(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](size_t index) const { return data()[index]; }
  std::span<T> span() const { return {data(), size_}; }

  // Where the kernels of the batch's device find the values. Null for an empty array.
  const T* placed() const {
    if (empty()) return nullptr;
    return on_device_ == nullptr ? data() : on_device_;
  }
  // Records that a device has the values, in memory that the batch owns.
  void PlaceAt(std::span<const T> on_device) {
    on_device_ = on_device.data();
    size_ = on_device.size();
  }

 private:
  size_t size_ = 0;
  const T* on_device_ = nullptr;
  Array<T> host_;
};

}  // namespace sluice
