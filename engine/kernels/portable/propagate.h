// The kernels of models that have no weights: see nn/propagate.h.
#pragma once

#include <cmath>

#include "engine/kernels/edges.h"
#include "engine/kernels/portable/team.h"

namespace sluice::portable {

// out = scale * (base + N A N in), where A is a whole graph's adjacency, and N is the diagonal of
// its normalisers. So an edge costs four bytes, and has no weight of its own.
struct Propagate {
  constexpr size_t tasks() const { return graph.destinations; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t node, const Team& team) const {
    const Range list = graph.Into(node);
    float* const to = out[node];
    team.Combine(to, columns, list.size(), [&](size_t i) {
      const uint32_t source = graph.indices[list.begin + i];
      return Term{in[source], graph.normalisers[source]};
    });
    team.For(columns, [to, by = scale, own = base[node], norm = graph.normalisers[node]](size_t c) {
      to[c] = by * (own[c] + (norm * to[c]));
    });
  }

  Edges graph;
  size_t columns = 0;
  ConstRows in;
  ConstRows base;
  float scale = 1;
  Rows out;
};

// Sets `out` to `in` times `scale`, or adds that to `out` if `add`.
struct ScaleRows {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const float times = indptr == nullptr ? 1 : static_cast<float>(indptr[row + 1] - indptr[row]);
    const float by = scale * times;
    const float* const from = in[row];
    float* const to = out[row];
    if (add) {
      team.For(columns, [=](size_t c) { to[c] += by * from[c]; });
    } else {
      team.For(columns, [=](size_t c) { to[c] = by * from[c]; });
    }
  }

  size_t rows = 0;
  size_t columns = 0;
  ConstRows in;
  float scale = 1;
  Rows out;
  bool add = false;
  const uint32_t* indptr = nullptr;  // Optional: each row counts once for each entry of its list.
};

// Scales each row to length 1, or to a power of its own length. A row of zeros stays as it is, and
// passes no gradient back.
struct UnitRows {
  static constexpr float kLeastSquare = 1e-30F;

  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const float* const from = in[row];
    const float square = team.Dot(from, from, columns);
    float by = square < kLeastSquare ? 0 : 1 / sqrtf(square);
    if (length_power > 0) by *= powf(square, length_power / 2);
    team.For(columns, [=, to = out[row]](size_t c) { to[c] = by * from[c]; });
    team.Once([&] { scales[row] = by; });
  }

  size_t rows = 0;
  size_t columns = 0;
  ConstRows in;
  Rows out;
  float* scales = nullptr;  // What each row was multiplied by.
  float length_power = 0;   // UnitRowsBackward needs this to be 0.
};

struct UnitRowsBackward {
  constexpr size_t tasks() const { return forward.rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const float* const unit = forward.out[row];
    const float* const from = upstream[row];
    const float along = team.Dot(unit, from, forward.columns);
    team.For(forward.columns, [=, to = gradient[row], by = forward.scales[row]](size_t c) {
      to[c] = by * (from[c] - (along * unit[c]));
    });
  }

  UnitRows forward;  // Its `in` is not read.
  ConstRows upstream;
  Rows gradient;
};

}  // namespace sluice::portable
