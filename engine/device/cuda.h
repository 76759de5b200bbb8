// The GPU back end. CMake picks cuda/ or no_cuda.cc.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "engine/device/collectives.h"

namespace sluice {

struct GpuCensus {
  int count = 0;
  std::string why_none;
};

bool HasCudaBackEnd();
GpuCensus CountGpus();

// Opens GPU `index`. `budget` is in bytes, and 0 means most of the GPU's free memory.
std::unique_ptr<Device> OpenCudaDevice(int index, uint64_t budget);
std::unique_ptr<Collectives> OpenNccl(DeviceSpan devices, Ranks& ranks);

}  // namespace sluice
