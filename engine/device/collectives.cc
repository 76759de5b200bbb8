#include "engine/device/collectives.h"

#include <algorithm>

#include "engine/device/cuda.h"

namespace sluice {
namespace {

class HostCollectives final : public Collectives {
 public:
  HostCollectives(BufferManager& host, DeviceSpan devices, Channel& ranks)
      : devices_(devices),
        ranks_(ranks),
        floats_(host.AllocateArray<float>(2 * kStep, "an all-reduce")) {}

  void AllReduce(std::span<float* const> values, size_t count) override {
    for (size_t first = 0; first < count; first += kStep) {
      const std::span<float> sum = floats_.span().first(std::min(kStep, count - first));
      const std::span<float> more = floats_.span().last(sum.size());
      devices_[0]->Read(std::as_writable_bytes(sum), values[0] + first);
      for (size_t i = 1; i < devices_.size(); ++i) {
        devices_[i]->Read(std::as_writable_bytes(more), values[i] + first);
        std::ranges::transform(sum, more, sum.begin(), std::plus());
      }
      ranks_.Sum(sum);
      for (size_t i = 0; i < devices_.size(); ++i) {
        devices_[i]->Write(values[i] + first, std::as_bytes(sum));
      }
    }
  }

 private:
  static constexpr size_t kStep = kFootprint / 2 / sizeof(float);

  DeviceSpan devices_;
  Channel& ranks_;
  Array<float> floats_;
};

}  // namespace

std::unique_ptr<Collectives> Collectives::Open(BufferManager& host, DeviceSpan devices,
                                               Ranks& ranks) {
  const auto is_gpu = [](const auto& device) { return device->cuda_index() >= 0; };
  if (ranks.all().Least(std::ranges::all_of(devices, is_gpu) ? 1 : 0) == 1)
    return OpenNccl(devices, ranks);
  return std::make_unique<HostCollectives>(host, devices, ranks.all());
}

}  // namespace sluice
