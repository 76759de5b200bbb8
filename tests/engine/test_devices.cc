#include "tests/engine/test_devices.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "engine/device/cuda.h"

namespace sluice::test {

DeviceOpener Opener(const DeviceOptions& options) {
  return [options](const Resources& resources) {
    Devices emulated;
    std::vector<DeviceId> real;
    for (size_t i = 0; i < options.count; ++i) {
      if (options.hardware == Hardware::kEmulated) {
        emulated.list.push_back(
            OpenEmulatedGpu(options.budget == 0 ? MiB(512) : options.budget, options.counts));
      } else {
        real.push_back(options.hardware == Hardware::kGpu
                           ? DeviceId{DeviceKind::kCuda, static_cast<int>(i)}
                           : DeviceId{});
      }
    }
    return real.empty() ? std::move(emulated) : OpenDevices(resources, real, options.budget);
  };
}

void OnHardware::SetUp() {
  if (GetParam() != Hardware::kGpu) return;
  const GpuCensus gpus = CountGpus();
  if (gpus.count > 0) return;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  if (std::getenv("SLUICE_TEST_GPU") != nullptr) FAIL() << gpus.why_none;
  GTEST_SKIP() << gpus.why_none;
}

size_t OnHardware::Several(size_t wanted) const {
  return GetParam() == Hardware::kGpu ? std::min<size_t>(wanted, CountGpus().count) : wanted;
}

std::string NameOf(const testing::TestParamInfo<Hardware>& info) {
  return std::array{"Cpu", "Emulated", "RealGpu"}.at(static_cast<size_t>(info.param));
}

}  // namespace sluice::test
