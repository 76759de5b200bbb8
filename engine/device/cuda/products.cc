#include "engine/device/cuda/products.h"

#include <cublas_v2.h>

#include "engine/device/cuda/runtime.h"
#include "sluice/runtime.h"

namespace sluice::cuda {
namespace {

// With a workspace of its own, cuBLAS allocates nothing while a graph is captured.
constexpr size_t kWorkspaceBytes = MiB(32);

void Check(cublasStatus_t status, std::string_view action) {
  if (status != CUBLAS_STATUS_SUCCESS)
    Fail(ErrorKind::kSystem, "cuBLAS could not {}: {}", action, cublasGetStatusString(status));
}

}  // namespace

Products::Products(int index, cudaStream_t stream) : index_(index) {
  const Using gpu(index);
  void* workspace = nullptr;
  Check(cudaMalloc(&workspace, kWorkspaceBytes), "allocate a workspace");
  workspace_.reset(workspace, cudaFree);
  cublasHandle_t handle = nullptr;
  Check(cublasCreate(&handle), "start");
  cublas_.reset(handle, cublasDestroy);
  Check(cublasSetStream(handle, stream), "take a stream");
  Check(cublasSetWorkspace(handle, workspace, kWorkspaceBytes), "take a workspace");

  constexpr size_t kSide = 16;
  constexpr size_t kFloats = kSide * kSide;
  void* small = nullptr;
  Check(cudaMalloc(&small, 2 * kFloats * sizeof(float)), "allocate memory");
  const std::shared_ptr<void> owner(small, cudaFree);
  Check(cudaMemsetAsync(small, 0, kFloats * sizeof(float), stream), "clear memory");
  const Gemm::Operand zeros{static_cast<std::byte*>(small), kSide};
  Multiply({kSide, kSide, kSide, zeros, zeros, {static_cast<float*>(small) + kFloats, kSide}});
  Check(cudaStreamSynchronize(stream), "multiply");
}

void Products::Multiply(const Gemm& gemm) const {
  const Using gpu(index_);
  const auto op = [](const Gemm::Operand& one) {
    return one.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const cudaDataType type = gemm.precision == Precision::kBf16 ? CUDA_R_16BF : CUDA_R_32F;
  const cublasComputeType_t sums =
      gemm.precision == Precision::kTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  const float one = 1;
  const float zero = 0;
  Check(cublasGemmEx(cublas_.get(), op(gemm.a), op(gemm.b), static_cast<int>(gemm.m),
                     static_cast<int>(gemm.n), static_cast<int>(gemm.k), &one, gemm.a.data, type,
                     static_cast<int>(gemm.a.step), gemm.b.data, type,
                     static_cast<int>(gemm.b.step), &zero, gemm.c.data, CUDA_R_32F,
                     static_cast<int>(gemm.c.step), sums, CUBLAS_GEMM_DEFAULT),
        "multiply");
}

}  // namespace sluice::cuda
