// Queues work on the lists of many batches on one device. It never waits for the device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "engine/device/device.h"

namespace sluice {

// An array for each batch, with the device memory that holds them all.
template <typename T>
struct DeviceLists : portable::PerBatch<T> {
  DeviceBuffer buffer;
};

// Each `counts` below is in device memory, and has the length of each batch's list.
class ListQueue {
 public:
  ListQueue(Device& device, size_t batches, portable::DamageFlag damage)
      : device_(device), batches_(batches), damage_(damage) {}

  Device& device() const { return device_; }
  size_t batches() const { return batches_; }
  portable::DamageFlag damage() const { return damage_; }

  // Room for `most` values for each batch. It has no data if `most` is 0.
  template <typename T>
  DeviceLists<T> Allocate(size_t most) const {
    DeviceBuffer buffer = device_.Allocate(batches_ * most * sizeof(T), "sampling");
    T* const data = most == 0 ? nullptr : reinterpret_cast<T*>(buffer.data);
    return {{data, most}, std::move(buffer)};
  }

  template <typename Body>
  void ForEach(size_t items, const Body& body) const {
    if (items > 0) device_.Run(portable::EachItem<Body>{batches_, items, body});
  }

  // Replaces each value by the sum of those before it, and writes each list's total both after the
  // list and to `totals`. A total above `limit` is cut to that, and counts as damage.
  void RunningSum(const uint32_t* counts, portable::PerBatch<uint32_t> values, uint32_t limit,
                  uint32_t* totals) const;

  // Returns each list's keys in ascending order. It takes twice their memory meanwhile.
  DeviceLists<uint64_t> Sort(const uint32_t* counts, portable::PerBatch<const uint64_t> keys) const;

 private:
  void Scan(const portable::SumLevel& level, uint32_t limit, uint32_t* totals) const;

  Device& device_;
  size_t batches_;
  portable::DamageFlag damage_;
};

}  // namespace sluice
