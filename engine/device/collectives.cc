#include "engine/device/collectives.h"

#include <algorithm>

#include "engine/device/cuda.h"

namespace sluice {
namespace {

class HostCollectives final : public Collectives {
 public:
  HostCollectives(BufferManager& host, DeviceSpan devices)
      : devices_(devices), floats_(host.AllocateArray<float>(2 * kStep, "an all-reduce")) {}

  void AllReduce(std::span<float* const> values, size_t count) override {
    for (size_t first = 0; first < count; first += kStep) {
      const std::span<float> sum = floats_.span().first(std::min(kStep, count - first));
      const std::span<float> more = floats_.span().last(sum.size());
      devices_[0]->Read(std::as_writable_bytes(sum), values[0] + first);
      for (size_t i = 1; i < devices_.size(); ++i) {
        devices_[i]->Read(std::as_writable_bytes(more), values[i] + first);
        std::ranges::transform(sum, more, sum.begin(), std::plus());
      }
      for (size_t i = 0; i < devices_.size(); ++i) {
        devices_[i]->Write(values[i] + first, std::as_bytes(sum));
      }
    }
  }

 private:
  static constexpr size_t kStep = kFootprint / 2 / sizeof(float);

  DeviceSpan devices_;
  Array<float> floats_;
};

}  // namespace

std::unique_ptr<Collectives> Collectives::Open(BufferManager& host, DeviceSpan devices) {
  const auto is_gpu = [](const auto& device) { return device->cuda_index() >= 0; };
  if (std::ranges::all_of(devices, is_gpu)) return OpenNccl(devices);
  return std::make_unique<HostCollectives>(host, devices);
}

}  // namespace sluice
