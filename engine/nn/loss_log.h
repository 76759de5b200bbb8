#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/device/device.h"

namespace sluice {

// The losses of the last few steps. They stay on the device, so that no step waits for it.
class LossLog {
 public:
  static constexpr size_t kMostEntries = 64;

  // The device bytes that a log takes.
  static uint64_t Footprint() { return ChargeFor<double>(kMostEntries); }

  explicit LossLog(Device& device)
      : device_(device), entries_(device.Allocate(kMostEntries * sizeof(double), "the loss")) {}

  // Appends the sum of `terms`, which are on the device. There must be room for another entry.
  void Add(const float* terms, size_t count);
  // Waits for the device, returns the entries, and empties the log.
  std::vector<double> Take();

 private:
  Device& device_;
  DeviceBuffer entries_;
  size_t size_ = 0;
};

}  // namespace sluice
