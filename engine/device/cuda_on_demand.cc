// The library's side of the GPU back end: it loads the module, and calls the functions there.
#include <dlfcn.h>

#include "engine/device/cuda.h"
#include "storage/base/fail.h"
#include "storage/base/module.h"

namespace sluice {
namespace {

constexpr std::string_view kModuleName = "cuda";

// Without a driver the module is left alone, since CUDA's libraries take much memory to load.
LoadedModule LoadIfUseful() {
  if (HasCudaBackEnd() && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr)
    return {.why_not = "no NVIDIA driver is installed"};
  LoadedModule module = LoadModule(kModuleName);
  module.why_not = fmt::format(
      "Sluice's GPU back end {}, and comes with `pip install 'sluice-gnn[cuda]=={}'` or, in a "
      "checkout, `make cuda`",
      module.why_not, SLUICE_VERSION);
  return module;
}

const LoadedModule& CudaModule() {
  static const LoadedModule kModule = LoadIfUseful();
  return kModule;
}

const CudaFunctions& Cuda() {
  if (!LoadCudaBackEnd()) Fail(ErrorKind::kUsage, "{}", CudaModule().why_not);
  return *static_cast<const CudaFunctions*>(CudaModule().functions);
}

}  // namespace

bool HasCudaBackEnd() { return IsModuleInstalled(kModuleName); }

bool LoadCudaBackEnd() { return CudaModule().functions != nullptr; }

GpuCensus CountGpus() {
  return LoadCudaBackEnd() ? Cuda().count_gpus() : GpuCensus{.why_none = CudaModule().why_not};
}

std::unique_ptr<Device> OpenCudaDevice(int index, uint64_t budget) {
  return Cuda().open_device(index, budget);
}

std::unique_ptr<Collectives> OpenNccl(DeviceSpan devices, Ranks& ranks) {
  return Cuda().open_nccl(devices, ranks);
}

}  // namespace sluice
