// The BLAS under LibTorch, for `doctor`.
#pragma once

#include <cstddef>
#include <string>

namespace sluice {

std::string BlasName();

// out[rows, columns] = left[rows, depth] * right[columns, depth]^T, on this thread.
void BlasProduct(float* left, float* right, float* out, size_t rows, size_t depth, size_t columns);

}  // namespace sluice
