// A linear layer on a device that is not the host, whose products take plain matrices.
//
// Each operand is packed once: both halves side by side, times their normalisers, in the product's
// own type. The backward pass uses the same copies, so bf16 operands stay bf16. Rows are padded
// with zeros to one of a few sizes, which gives most steps one shape (see device/replayer.h). The
// padding follows from the number of rows alone, so no budget changes a sum.
#pragma once

#include <cstddef>

#include "engine/nn/tape.h"

namespace sluice {

// The rows that a product of `rows` rows has, which are at most a sixteenth more, or 7 more.
size_t PaddedRows(size_t rows);

// Sets `out` to the products of `affine`, which has one head. It leaves out the bias and addend.
// The storage of `out` has room for PaddedRows of its rows.
void MultiplyPacked(Tape& tape, const Affine& affine, const Value& out);

}  // namespace sluice
