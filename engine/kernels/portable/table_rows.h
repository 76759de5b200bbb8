// Reading and stepping the rows of a learned table. storage/table/table_shape.h has their layout.
#pragma once

#include <cmath>

#include "engine/kernels/matrix.h"
#include "engine/kernels/portable/team.h"
#include "storage/table/table_shape.h"

namespace sluice::portable {

inline constexpr float kMomentum = 0.9F;
inline constexpr float kAdagradFloor = 1e-10F;

// Copies the values of each node's row to `out`.
struct TakeTableRows {
  constexpr size_t tasks() const { return rows; }

  // The value that TableShape::Initial gives that column of a row of an unsharded table.
  constexpr float Initial(uint64_t row_key, size_t column) const {
    const auto draw = static_cast<int32_t>(Mix64(row_key + (column * kGoldenGamma)) >> 32);
    return static_cast<float>(draw) * 0x1p-31F * shape.bound;
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t i, const Team& team) const {
    const float* const from = table[nodes[i]];
    const uint64_t row_key = RandomKey(shape.key).With(nodes[i]).bits();
    const auto moved = [&](size_t c) { return static_cast<float>(from[c] != Initial(row_key, c)); };
    const bool zeroes = zeroes_initial && team.Sum(shape.dim, moved) == 0;
    team.For(shape.dim, [=, to = out[i]](size_t c) { to[c] = zeroes ? 0 : from[c]; });
  }

  size_t rows = 0;
  const uint64_t* nodes = nullptr;
  TableShape shape;
  ConstRows table;
  bool zeroes_initial = false;  // Whether a row that still has its initial values gives zeros.
  Rows out;
};

// One step of a table's optimiser on one row. A row of zeros stays as it is.
struct RowOptimiser {
  template <typename Team>
  SLUICE_PORTABLE void Step(const float* gradient, float* row, const Team& team) const {
    if (team.Sum(dim, [=](size_t c) { return static_cast<float>(row[c] != 0); }) == 0) return;
    const auto descent = [gradient, by = -scale](size_t c) { return by * gradient[c]; };
    float* const state = row + state_offset;
    float rate = lr;
    if (optimiser == Optimiser::kMomentum) {
      team.For(dim, [=](size_t c) {
        state[c] = (kMomentum * state[c]) + ((1 - kMomentum) * descent(c));
        row[c] += rate * state[c];
      });
      return;
    }
    if (optimiser == Optimiser::kAdagrad) {
      const float squares = team.Sum(dim, [=](size_t c) { return descent(c) * descent(c); });
      const float sum = *state + (squares / static_cast<float>(dim));
      team.Once([=] { *state = sum; });
      rate /= sqrtf(sum) + kAdagradFloor;
    }
    team.For(dim, [=](size_t c) { row[c] += rate * descent(c); });
  }

  Optimiser optimiser = Optimiser::kSgd;
  size_t dim = 0;
  size_t state_offset = 0;  // The floats of a row that come before its state.
  float lr = 0;
  float scale = 1;  // What the gradient is multiplied by.
};

// Steps the row of each node, which are distinct, along its row of `gradient`.
struct StepTableRows {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t i, const Team& team) const {
    if (nodes[i] >= first_frozen && nodes[i] < end_of_frozen) return;
    optimiser.Step(gradient[i], table[nodes[i]], team);
  }

  size_t rows = 0;
  const uint64_t* nodes = nullptr;
  ConstRows gradient;
  RowOptimiser optimiser;
  Rows table;
  uint64_t first_frozen = 0;  // The rows from this one to the next member stay as they are.
  uint64_t end_of_frozen = 0;
};

}  // namespace sluice::portable
