#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "engine/device/torch_device.h"

struct cublasContext;

namespace sluice::cuda {

// The matrix products of one stream. They are LibTorch's, but for those in TF32: its only switch
// for that belongs to the whole process, and so to the host program. Those call cuBLAS itself.
class Products {
 public:
  // Loads what the libraries need, so that the memory which they take is not counted as free.
  // `stream` belongs to GPU `index`, and outlives this object.
  Products(int index, cudaStream_t stream);

  void Multiply(const MatrixProduct& product) const;

 private:
  void MultiplyInTf32(const MatrixProduct& product) const;

  int index_;
  cudaStream_t stream_;
  std::shared_ptr<void> workspace_;
  std::shared_ptr<cublasContext> cublas_;
};

}  // namespace sluice::cuda
