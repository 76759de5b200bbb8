// The GPU back end. It is a module, built from cuda/, which cuda_on_demand.cc loads.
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

// Whether the back end is installed. It is not loaded.
bool HasCudaBackEnd();
// Loads the back end and CUDA's libraries, if it is installed and so is NVIDIA's driver, and
// returns whether it has. CUDA is not started.
bool LoadCudaBackEnd();
GpuCensus CountGpus();

// The next two need a census that has found GPUs.
// Opens GPU `index`. `budget` is in bytes, and 0 means most of the GPU's free memory.
std::unique_ptr<Device> OpenCudaDevice(int index, uint64_t budget);
std::unique_ptr<Collectives> OpenNccl(DeviceSpan devices, Ranks& ranks);

// What the module gives the library.
struct CudaFunctions {
  decltype(&CountGpus) count_gpus;
  decltype(&OpenCudaDevice) open_device;
  decltype(&OpenNccl) open_nccl;
};

}  // namespace sluice
