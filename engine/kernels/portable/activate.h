// Everything between a layer's product and its output, in one pass over each row:
//
//   out = dropout(relu(layer_norm(in + bias + addend)))
#pragma once

#include "engine/kernels/matrix.h"
#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

struct Activate {
  static constexpr float kNormEpsilon = 1e-5F;

  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    float* const y = out[row];
    const auto add = [&](const float* more) {
      team.For(columns, [=](size_t c) { y[c] += more[c]; });
    };
    team.For(columns, [y, x = in[row]](size_t c) { y[c] = x[c]; });
    if (bias != nullptr) add(bias);
    if (addend) add(addend[row]);
    if (norm_weight != nullptr) Normalise(row, team);
    if (!relu) return;
    team.For(columns, [y, key = dropout.RowKey(row), least = dropout.threshold(),
                       scale = dropout.scale()](size_t c) {
      // Written so that a NaN passes, and reaches the loss.
      const float kept = y[c] * scale;
      const float active = kept <= 0 ? 0 : kept;
      y[c] = Dropout::Bits(key, c) < least ? 0 : active;
    });
  }

  template <typename Team>
  SLUICE_PORTABLE void Normalise(size_t row, const Team& team) const {
    float* const y = out[row];
    const auto count = static_cast<float>(columns);
    const float mean = team.Sum(columns, [=](size_t c) { return y[c]; }) / count;
    team.For(columns, [=](size_t c) { y[c] -= mean; });
    const float scale = 1 / sqrtf((team.Dot(y, y, columns) / count) + kNormEpsilon);
    if (normal) {
      team.For(columns, [y, scale, kept = normal[row]](size_t c) { kept[c] = y[c] * scale; });
      team.Once([&] { normal[row][columns] = scale; });
    }
    team.For(columns, [y, scale, weight = norm_weight, shift = norm_bias](size_t c) {
      y[c] = (y[c] * scale * weight[c]) + shift[c];
    });
  }

  size_t rows = 0;
  size_t columns = 0;
  ConstRows in;
  const float* bias = nullptr;
  ConstRows addend;
  const float* norm_weight = nullptr;
  const float* norm_bias = nullptr;
  bool relu = false;
  Dropout dropout;  // Dropout needs `relu`.
  Rows out;
  // What a norm's backward pass needs: each normalised row, and then 1 over the row's deviation.
  Rows normal;
};

struct ActivateBackward {
  static constexpr size_t kTaskRows = 16;
  // The parameter gradients that each task adds up, `columns` floats each.
  enum Share : uint8_t { kBias, kNormWeight, kNormBias, kShares };

  constexpr size_t tasks() const { return CeilDiv(forward.rows, kTaskRows); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const size_t columns = forward.columns;
    float* const sums = shares[task];
    team.For(shares.step, [=](size_t c) { sums[c] = 0; });
    const Range mine = ShareOf(forward.rows, tasks(), task);
    for (size_t row = mine.begin; row < mine.end; ++row) {
      float* const g = gradient[row];
      const float* const up = upstream[row];
      if (forward.relu) {
        team.For(columns, [g, up, y = forward.out[row], scale = forward.dropout.scale()](size_t c) {
          const float passed = up[c] * scale;
          g[c] = y[c] == 0 ? 0 : passed;
        });
      } else {
        team.For(columns, [=](size_t c) { g[c] = up[c]; });
      }
      if (forward.normal) Normalise(forward.normal[row], g, sums, team);
      team.For(columns, [=](size_t c) { sums[c] += g[c]; });
    }
  }

  template <typename Team>
  SLUICE_PORTABLE void Normalise(const float* x, float* g, float* sums, const Team& team) const {
    const size_t columns = forward.columns;
    const auto count = static_cast<float>(columns);
    team.For(columns,
             [x, g, weight = forward.norm_weight, by_weight = sums + (kNormWeight * columns),
              by_bias = sums + (kNormBias * columns)](size_t c) {
               by_weight[c] += g[c] * x[c];
               by_bias[c] += g[c];
               g[c] *= weight[c];
             });
    const float mean = team.Sum(columns, [=](size_t c) { return g[c]; }) / count;
    const float along = team.Dot(g, x, columns) / count;
    team.For(columns,
             [=, scale = x[columns]](size_t c) { g[c] = scale * (g[c] - mean - (x[c] * along)); });
  }

  Activate forward;  // The forward kernel, whose `in` and `addend` are not read.
  ConstRows upstream;
  Rows gradient;  // The gradient of `in`, which is also that of `addend`.
  Rows shares;    // A packed row of each task's sums. Without a norm, a row has only kBias.
};

}  // namespace sluice::portable
