// Sums over the replicas of a model, where a device may have several.
//
// With four replicas in all, the sum is always (a + b) + (c + d). So one, two and four devices or
// ranks give the same bits, whatever order their collectives add in.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/device/collectives.h"

namespace sluice {

class ReplicaCollectives final : public Collectives {
 public:
  static constexpr uint32_t kUsualReplicas = 4;

  // The replicas that each of that many devices has.
  static uint32_t OnEach(uint64_t devices) { return CeilDiv(kUsualReplicas, devices); }
  // The bytes that sums of `count` floats take on each of that many devices.
  static uint64_t DeviceFootprint(uint64_t devices, uint64_t count) {
    return devices == kUsualReplicas ? ChargeFor<float>(count) : 0;
  }

  // Sums are of `count` floats.
  ReplicaCollectives(BufferManager& host, DeviceSpan devices, Ranks& ranks, uint64_t count);

  // `values` has those of the first device's replicas, then the second's, and so on.
  void AllReduce(std::span<float* const> values, size_t count) override;

 private:
  // Leaves the sum of the devices' values in each, where there are four devices in all.
  void AddPairs(std::span<float* const> values, size_t count);

  DeviceSpan devices_;
  uint64_t first_;                       // The number of this rank's first device, among all.
  std::unique_ptr<Collectives> across_;  // Null if there is only one device.
  std::vector<DeviceBuffer> spares_;     // For AddPairs, one on each device. Otherwise empty.
};

}  // namespace sluice
