// The entry point of the GPU back end's module.
#include "engine/device/cuda.h"
#include "storage/base/module.h"

namespace sluice {
namespace {

constexpr CudaFunctions kFunctions{CountGpus, OpenCudaDevice, OpenNccl};

}  // namespace
}  // namespace sluice

SLUICE_MODULE(sluice::kFunctions)
