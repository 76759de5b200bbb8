// What every call of the CUDA runtime needs around it.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "storage/base/fail.h"

namespace sluice::cuda {

inline void Check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // So that the host program does not find it later.
  Fail(ErrorKind::kSystem, "the GPU could not {}: {}{}", action, cudaGetErrorString(status),
       status == cudaErrorMemoryAllocation ? "; lower --device-memory" : "");
}

// Makes a GPU this thread's for a while. Destructors use it, so it leaves errors to the next call.
class Using {
 public:
  explicit Using(int index) : index_(index) {
    cudaGetDevice(&previous_);
    cudaSetDevice(index);
  }
  Using(const Using&) = delete;
  Using& operator=(const Using&) = delete;
  // Choosing a GPU creates a context on it, which a thread that never chose one does not want.
  ~Using() {
    if (previous_ != index_ && previous_ != 0) cudaSetDevice(previous_);
  }

 private:
  int index_;
  int previous_ = 0;
};

}  // namespace sluice::cuda
