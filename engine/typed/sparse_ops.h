// Tape operations on sparse matrices. portable/sparse_product.h has their kernels.
#pragma once

#include <cstdint>

#include "engine/nn/tape.h"

namespace sluice {

// A sparse matrix on a device. Arrays that it does not own must outlive the tape's Backward.
struct SparseOperand {
  // The matrix that takes the rows `indices`, or the first `count` rows if that is null.
  static SparseOperand Choosing(size_t count, const uint32_t* indices) {
    return {.matrix = {.lists = count, .indices = indices}};
  }

  portable::SparseMatrix matrix;  // Its weights and heads are taken from the next member.
  Value weights;                  // Optional: a row for each entry, and a column for each head.
  DeviceBuffer owned;             // The memory of any of the matrix's arrays.
};

// Returns sparse * in, with a row for each list. The matrix has no `rows`.
Value SparseProductOf(Tape& tape, const SparseOperand& sparse, const Value& in);
// Adds sparse * in to `out`, in place. No operation has read `out` yet, and the one that made it
// has no ReLU, since the backward pass of that reads its result.
void AddSparseProduct(Tape& tape, const SparseOperand& sparse, const Value& in, const Value& out);

// See portable::SparseSoftmax. `of_list` has a row for each list.
Value SparseSoftmaxOf(Tape& tape, const uint32_t* indptr, const Value& of_entry,
                      const Value& of_list);

// The numbers of `row`, which is one packed row, as a matrix of `rows` rows.
Value Reshaped(Tape& tape, const Value& row, size_t rows);

}  // namespace sluice
