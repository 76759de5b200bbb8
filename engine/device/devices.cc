#include "engine/device/devices.h"

#include <algorithm>
#include <array>

#include "engine/device/cpu_device.h"
#include "engine/device/cuda.h"
#include "storage/base/fail.h"
#include "storage/base/machine.h"

namespace sluice {
namespace {

constexpr size_t kMaxDevices = 64;

void CheckGpus(std::span<const DeviceId> wanted) {
  for (const DeviceId& id : wanted) {
    if (id.kind != wanted.front().kind) {
      Fail(ErrorKind::kUsage, "--device lists CPUs and GPUs together; list only one kind");
    }
    if (id.kind != DeviceKind::kCuda) continue;
    const GpuCensus gpus = CountGpus();
    if (gpus.count == 0) {
      Fail(ErrorKind::kUsage, "--device asks for {}, but {}; pass --device cpu", Name(id),
           gpus.why_none);
    }
    if (id.index < 0 || id.index >= gpus.count) {
      Fail(ErrorKind::kUsage, "--device asks for {}, but the last GPU here is cuda:{}", Name(id),
           gpus.count - 1);
    }
    if (std::ranges::count(wanted, id) > 1) {
      Fail(ErrorKind::kUsage, "--device lists {} twice; list each GPU once", Name(id));
    }
  }
}

}  // namespace

std::string Name(DeviceId device) {
  return device.kind == DeviceKind::kCpu ? "cpu" : fmt::format("cuda:{}", device.index);
}

void Devices::Record(const BufferManager& host, Profile& profile) const {
  profile.context_bytes = context_bytes;
  for (const auto& device : list) {
    profile.devices.push_back(device->name());
    if (&device->memory() == &host) continue;
    profile.peak_device_bytes = std::max(profile.peak_device_bytes, device->memory().stats().peak);
  }
}

Devices OpenDevices(const Resources& resources, std::span<const DeviceId> wanted, uint64_t budget) {
  if (wanted.size() > kMaxDevices) {
    Fail(ErrorKind::kUsage, "--device lists {} devices, and the limit is {}", wanted.size(),
         kMaxDevices);
  }
  const uint64_t before = ResidentBytes();
  CheckGpus(wanted);
  std::vector<DeviceId> ids(wanted.begin(), wanted.end());
  if (ids.empty()) {
    const GpuCensus gpus = CountGpus();
    ids.push_back({gpus.count > 0 ? DeviceKind::kCuda : DeviceKind::kCpu});
    if (gpus.count == 0 && (HasCudaBackEnd() || !NvidiaGpus().empty())) {
      resources.monitor.Notice(fmt::format("computing on the CPU, since {}", gpus.why_none));
    }
  }
  Devices devices;
  for (const DeviceId& id : ids) {
    if (id.kind == DeviceKind::kCpu) {
      devices.list.push_back(OpenCpuDevice(resources, budget));
      continue;
    }
    devices.list.push_back(OpenCudaDevice(id.index, budget));
    devices.context_bytes = std::max(ResidentBytes(), before) - before;
  }
  return devices;
}

std::vector<DeviceId> DeviceOfRank(std::span<const DeviceId> wanted, int host_rank) {
  const bool any =
      wanted.empty() || (wanted.size() == 1 && wanted[0] == DeviceId{DeviceKind::kCuda});
  if (!any) return {wanted[host_rank % wanted.size()]};
  const int gpus = CountGpus().count;
  if (gpus == 0) return {wanted.begin(), wanted.end()};
  return {{DeviceKind::kCuda, host_rank % gpus}};
}

Devices OpenCpu(const Resources& resources) {
  return OpenDevices(resources, std::array{DeviceId{}}, /*budget=*/0);
}

}  // namespace sluice
