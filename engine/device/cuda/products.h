#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "engine/device/blas_device.h"

struct cublasContext;

namespace sluice::cuda {

// The matrix products of one stream, by cuBLAS. They have a handle and a workspace of their own.
// LibTorch's belong to the host program, which may free one that a graph has recorded, and its only
// switch for TF32 is the whole process's.
class Products {
 public:
  // Loads what cuBLAS needs, so that the memory which it takes is not counted as free. `stream`
  // belongs to GPU `index`, and outlives this object.
  Products(int index, cudaStream_t stream);

  void Multiply(const Gemm& gemm) const;

 private:
  int index_;
  std::shared_ptr<void> workspace_;
  std::shared_ptr<cublasContext> cublas_;
};

}  // namespace sluice::cuda
