// The losses of node prediction. Each kernel writes each node's loss, and replaces the
// node's outputs by the gradient of `scale` times that loss. An output that is NaN, or infinitely
// wrong, gives a loss that is not finite, unless its label is unknown.
#pragma once

#include <cmath>

#include "engine/kernels/matrix.h"
#include "engine/kernels/portable/math.h"
#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

// What every node loss reads and writes.
struct NodeOutputs {
  // The cross-entropies take several rows as one array, so that narrow rows fill the vectors too.
  static constexpr size_t kTaskRows = 8;

  constexpr size_t tasks() const { return CeilDiv(rows, kTaskRows); }
  constexpr Range TaskRows(size_t task) const { return ShareOf(rows, tasks(), task); }

  size_t rows = 0;
  size_t columns = 0;
  float scale = 1;
  Rows values;              // The model's outputs, packed, and afterwards their gradient.
  float* losses = nullptr;  // Each row's loss.
};

// weight[label] * -log(softmax(x)[label]), as torch.nn.CrossEntropyLoss.
struct CrossEntropy {
  constexpr size_t tasks() const { return out.tasks(); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const Range mine = out.TaskRows(task);
    for (size_t row = mine.begin; row < mine.end; ++row) {
      float* const x = out.values[row];
      const float most = team.Max(out.columns, [=](size_t c) { return x[c]; });
      team.Once([&] { out.losses[row] = labels[row] < 0 ? 0 : most - x[labels[row]]; });
      team.For(out.columns, [=](size_t c) { x[c] -= most; });
    }
    team.For(mine.size() * out.columns,
             [x = out.values[mine.begin]](size_t i) { x[i] = ExpOfNegative(x[i]); });
    for (size_t row = mine.begin; row < mine.end; ++row) Normalise(row, team);
  }

  // On entry the row has e^(x - max(x)), and its loss has max(x) - x[label].
  template <typename Team>
  SLUICE_PORTABLE void Normalise(size_t row, const Team& team) const {
    float* const x = out.values[row];
    const int32_t label = labels[row];
    if (label < 0) {
      team.For(out.columns, [=](size_t c) { x[c] = 0; });
      return;
    }
    const float weight = weights == nullptr ? 1 : weights[label];
    // The label's term stays out of the sum, which would swallow the others if it is near 1.
    const float own = x[label];
    team.Once([=] { x[label] = 0; });
    const float others = team.Sum(out.columns, [=](size_t c) { return x[c]; });
    const float share = weight * out.scale / (others + own);
    team.For(out.columns, [=](size_t c) { x[c] *= share; });
    team.Once([&] {
      x[label] = -share * others;
      out.losses[row] = weight * (out.losses[row] + log1pf(others + (own - 1)));
    });
  }

  NodeOutputs out;
  const int32_t* labels = nullptr;  // Each row's class, or a negative number if it has none.
  const float* weights = nullptr;   // Each class's weight. Null if all are 1.
};

// The sum over the columns of weight * softplus(-x) where the label is true, and of softplus(x)
// where it is false, as torch.nn.BCEWithLogitsLoss with `pos_weight`.
struct BinaryCrossEntropy {
  constexpr size_t tasks() const { return out.tasks(); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const Range mine = out.TaskRows(task);
    // A term starts as 1 for a false label, and as the negated weight for a true one.
    for (size_t row = mine.begin; row < mine.end; ++row) {
      const uint8_t* const bits = labels + (row * CeilDiv(out.columns, 8));
      team.For(out.columns, [bits, term = terms[row], by_label = weights](size_t c) {
        const float by_bit[] = {1, by_label == nullptr ? -1 : -by_label[c]};
        term[c] = by_bit[(bits[c / 8] >> (c % 8)) & 1];
      });
    }
    team.For(mine.size() * out.columns,
             [x = out.values[mine.begin], term = terms[mine.begin], scale = out.scale](size_t i) {
               const float weight = term[i];
               const float wrong = copysignf(1, weight) * x[i];  // The wrong answer's logit.
               const float tail = ExpOfNegative(-fabsf(wrong));
               term[i] = fabsf(weight) * ((wrong > 0 ? wrong : 0) + LogOfOnePlus(tail));
               x[i] = scale * weight * (wrong > 0 ? 1 : tail) / (1 + tail);
             });
    for (size_t row = mine.begin; row < mine.end; ++row) {
      const float loss = team.Sum(out.columns, [term = terms[row]](size_t c) { return term[c]; });
      team.Once([&] { out.losses[row] = loss; });
    }
  }

  NodeOutputs out;
  const uint8_t* labels = nullptr;  // A bit for each column, lowest first. Rows are whole bytes.
  const float* weights = nullptr;   // Each column's weight for a true label. Null if all are 1.
  Rows terms;                       // Working space: packed rows, as wide as the outputs.
};

// The model learns (value - mean) / unit for a column of real labels.
struct ColumnScale {
  float mean = 0;
  float unit = 1;
};

// What the losses of real labels read.
struct RealLabels {
  // Replaces a row of outputs by its errors, which are 0 where the label is unknown.
  template <typename Team>
  SLUICE_PORTABLE void Subtract(const NodeOutputs& out, size_t row, const Team& team) const {
    team.For(out.columns, [x = out.values[row], y = values + (row * out.columns),
                           by_column = scaling](size_t c) {
      const float target =
          by_column == nullptr ? y[c] : (y[c] - by_column[c].mean) / by_column[c].unit;
      const float error = x[c] - target;
      x[c] = std::isnan(y[c]) ? 0 : error;
    });
  }

  const float* values = nullptr;         // Packed rows, with NaN for what is unknown.
  const ColumnScale* scaling = nullptr;  // Each column's scale. Null if labels are not scaled.
};

// The sum of (x - scaled label)^2 over the labels that are known, as torch.nn.MSELoss.
struct SquaredError {
  constexpr size_t tasks() const { return out.rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    float* const x = out.values[row];
    labels.Subtract(out, row, team);
    const float loss = team.Dot(x, x, out.columns);
    team.For(out.columns, [x, slope = 2 * out.scale](size_t c) { x[c] *= slope; });
    team.Once([&] { out.losses[row] = loss; });
  }

  NodeOutputs out;
  RealLabels labels;
};

// The sum of |x - scaled label| over the labels that are known, as torch.nn.L1Loss.
struct AbsoluteError {
  constexpr size_t tasks() const { return out.rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    float* const x = out.values[row];
    labels.Subtract(out, row, team);
    const float loss = team.Sum(out.columns, [=](size_t c) { return fabsf(x[c]); });
    team.For(out.columns,
             [x, slope = out.scale](size_t c) { x[c] = x[c] == 0 ? 0 : copysignf(slope, x[c]); });
    team.Once([&] { out.losses[row] = loss; });
  }

  NodeOutputs out;
  RealLabels labels;
};

}  // namespace sluice::portable
