#include "engine/device/cuda/products.h"

#include <c10/cuda/CUDAGuard.h>
#include <cublas_v2.h>

#include "engine/device/cuda/runtime.h"

namespace sluice::cuda {
namespace {

// With a workspace of its own, cuBLAS allocates nothing while a graph is captured.
constexpr size_t kWorkspaceBytes = MiB(32);

void Check(cublasStatus_t status, std::string_view action) {
  if (status != CUBLAS_STATUS_SUCCESS)
    Fail(ErrorKind::kSystem, "cuBLAS could not {}: {}", action, cublasGetStatusString(status));
}

}  // namespace

Products::Products(int index, cudaStream_t stream) : index_(index), stream_(stream) {
  const Using gpu(index);
  void* workspace = nullptr;
  Check(cudaMalloc(&workspace, kWorkspaceBytes), "allocate a workspace");
  workspace_.reset(workspace, cudaFree);
  cublasHandle_t handle = nullptr;
  Check(cublasCreate(&handle), "start");
  cublas_.reset(handle, cublasDestroy);
  Check(cublasSetStream(handle, stream), "take a stream");
  Check(cublasSetWorkspace(handle, workspace, kWorkspaceBytes), "take a workspace");

  constexpr uint32_t kSide = 16;
  auto* const floats = static_cast<float*>(workspace);
  const MatrixProduct::Operand square{kSide, Columns::Of(floats, kSide)};
  Check(cudaMemsetAsync(floats, 0, sizeof(float) * kSide * kSide, stream), "clear memory");
  Multiply({square, square, {floats + (size_t{kSide} * kSide), kSide}});
  Check(cudaStreamSynchronize(stream), "multiply");
}

void Products::Multiply(const MatrixProduct& product) const {
  if (product.precision == Precision::kTf32) return MultiplyInTf32(product);
  try {
    const c10::cuda::CUDAStreamGuard guard(
        c10::cuda::getStreamFromExternal(stream_, static_cast<c10::DeviceIndex>(index_)));
    MultiplyWithTorch(index_, product);
  } catch (const c10::Error& error) {
    Fail(ErrorKind::kSystem, "LibTorch cannot use cuda:{}: {}; pass --device cpu", index_,
         error.what_without_backtrace());
  }
}

// cuBLAS stores a matrix by columns, so it sees ours transposed, and is asked for b^T * a^T.
void Products::MultiplyInTf32(const MatrixProduct& product) const {
  const Using gpu(index_);
  const auto& [a, b, out, precision] = product;
  const auto op = [](const auto& one) { return one.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const auto step = [](const auto& one) { return static_cast<int>(one.columns.floats().step); };
  const float one = 1;
  const float zero = 0;
  Check(cublasGemmEx(cublas_.get(), op(b), op(a), static_cast<int>(b.width()),
                     static_cast<int>(a.height()), static_cast<int>(a.width()), &one,
                     b.columns.data, CUDA_R_32F, step(b), a.columns.data, CUDA_R_32F, step(a),
                     &zero, out.data, CUDA_R_32F, static_cast<int>(out.step),
                     CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_GEMM_DEFAULT),
        "multiply");
}

}  // namespace sluice::cuda
