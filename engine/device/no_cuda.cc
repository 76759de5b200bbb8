#include "engine/device/cuda.h"
#include "storage/base/fail.h"

namespace sluice {

bool HasCudaBackEnd() { return false; }

GpuCensus CountGpus() {
  return {.why_none = "this build has no GPU back end, which `make cuda` builds"};
}

std::unique_ptr<Device> OpenCudaDevice(int /*index*/, uint64_t /*budget*/) {
  Fail(ErrorKind::kUsage, "{}", CountGpus().why_none);
}

std::unique_ptr<Collectives> OpenNccl(DeviceSpan /*devices*/, Ranks& /*ranks*/) {
  Fail(ErrorKind::kUsage, "{}", CountGpus().why_none);
}

}  // namespace sluice
