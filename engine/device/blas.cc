#include "engine/device/blas.h"

#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm.h>
#include <dlfcn.h>

#include "engine/device/serial_torch.h"

namespace sluice {

std::string BlasName() {
  // OpenBLAS describes itself, and the kernels that it chose for this processor.
  if (void* describe = dlsym(RTLD_DEFAULT, "openblas_get_config")) {
    return reinterpret_cast<const char* (*)()>(describe)();
  }
  return at::hasMKL() ? "MKL" : "unknown";
}

void BlasProduct(float* left, float* right, float* out, size_t rows, size_t depth, size_t columns) {
  const SerialTorch serial;
  const auto view = [](float* data, size_t height, size_t width) {
    return at::from_blob(data, {static_cast<int64_t>(height), static_cast<int64_t>(width)},
                         at::kFloat);
  };
  at::Tensor product = view(out, rows, columns);
  at::mm_out(product, view(left, rows, depth), view(right, columns, depth).t());
}

}  // namespace sluice
