// The devices that tests run on.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>

#include "engine/device/devices.h"
#include "tests/engine/emulated_gpu.h"

namespace sluice::test {

enum class Hardware {
  kCpu,
  kEmulated,  // See emulated_gpu.h.
  kGpu,
};

struct DeviceOptions {
  Hardware hardware = Hardware::kCpu;
  size_t count = 1;
  uint64_t budget = 0;  // 0: the host's for a CPU, and else plenty.
  std::shared_ptr<DeviceCounts> counts = std::make_shared<DeviceCounts>();  // If emulated.
};

DeviceOpener Opener(const DeviceOptions& options);

// A suite for each kind of hardware. `make gpu-test` runs those named for a GPU, and sets
// SLUICE_TEST_GPU so that they fail where they would be skipped.
class OnHardware : public testing::TestWithParam<Hardware> {
 protected:
  void SetUp() override;

  // All the GPUs, or else `wanted`.
  size_t Several(size_t wanted) const;
};

std::string NameOf(const testing::TestParamInfo<Hardware>& info);

}  // namespace sluice::test

#define SLUICE_ON_ALL_HARDWARE(suite) \
  INSTANTIATE_TEST_SUITE_P(           \
      , suite, testing::Values(Hardware::kCpu, Hardware::kEmulated, Hardware::kGpu), NameOf)
