// Products with a sparse matrix that is stored by rows alone, and the softmax over each of its
// rows. A mean over edges, a lookup of embeddings and a choice of rows are all such products.
#pragma once

#include "engine/kernels/matrix.h"
#include "engine/kernels/portable/attend.h"
#include "engine/kernels/portable/math.h"
#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

// The index of an entry that adds nothing.
inline constexpr uint32_t kNoIndex = 0xFFFFFFFF;

// A sparse matrix, as a list of entries for each row that has any. An entry names an input row.
struct SparseMatrix {
  constexpr Range Entries(size_t list) const {
    if (indptr == nullptr) return {list * width, (list + 1) * width};
    return {indptr[list], indptr[list + 1]};
  }
  constexpr size_t RowOf(size_t list) const { return rows == nullptr ? list : rows[list]; }
  constexpr size_t IndexAt(size_t entry) const {
    return indices == nullptr ? entry : indices[entry];
  }
  // The weight of each of a list's entries, if there are no `weights`.
  constexpr float EvenWeight(Range entries) const {
    return mean ? 1 / static_cast<float>(entries.size()) : 1;
  }

  size_t lists = 0;
  const uint32_t* indptr = nullptr;  // Where each list starts. Null if all have `width` entries.
  size_t width = 1;
  const uint32_t* indices = nullptr;  // Each entry's input row. Null if entry i has row i.
  const uint32_t* rows = nullptr;     // Each list's output row, distinct. Null if list i has row i.
  bool mean = false;                  // Whether a list is averaged, if there are no `weights`.
  ConstRows weights;                  // Optional: each entry's weight in each head.
  size_t heads = 1;                   // An output row has the sum of each head, side by side.
};

// Sets `out` to matrix * in, or adds that to `out`. Each sum takes its entries in their order.
struct SparseProduct {
  constexpr size_t tasks() const { return matrix.lists; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t list, const Team& team) const {
    const Range entries = matrix.Entries(list);
    const float even = matrix.EvenWeight(entries);
    for (size_t head = 0; head < matrix.heads; ++head) {
      float* const to = out[matrix.RowOf(list)] + (head * columns);
      team.Combine(to, columns, entries.size() + (add ? 1 : 0), [&](size_t i) {
        if (i == entries.size()) return Term{to};
        const size_t entry = entries.begin + i;
        const size_t index = matrix.IndexAt(entry);
        if (index == kNoIndex) return Term{};
        return Term{in[index], matrix.weights ? matrix.weights[entry][head] : even};
      });
    }
  }

  SparseMatrix matrix;
  size_t columns = 0;  // The columns of `in`.
  ConstRows in;
  Rows out;
  bool add = false;
};

// Sets `gradient` to matrix^T * upstream, or adds that to it. A task owns some rows of `gradient`,
// and looks through all the entries for those that name them. So the matrix needs no transposed
// copy, and each sum takes its entries in their order, however the rows are shared out.
struct SparseProductBackward {
  static constexpr size_t kMostTasks = 1024;

  constexpr size_t tasks() const { return rows < kMostTasks ? rows : kMostTasks; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    RunTogether({task, task + 1}, team);
  }

  // Does several tasks, with one look through the entries.
  template <typename Team>
  SLUICE_PORTABLE void RunTogether(Range some, const Team& team) const {
    const Range mine{ShareOf(rows, tasks(), some.begin).begin,
                     ShareOf(rows, tasks(), some.end - 1).end};
    for (size_t row = mine.begin; !add && row < mine.end; ++row) {
      team.For(columns, [to = gradient[row]](size_t c) { to[c] = 0; });
    }
    for (size_t list = 0; list < matrix.lists; ++list) {
      const Range entries = matrix.Entries(list);
      const float even = matrix.EvenWeight(entries);
      for (size_t entry = entries.begin; entry < entries.end; ++entry) {
        const size_t index = matrix.IndexAt(entry);
        if (index - mine.begin >= mine.size()) continue;
        float* const to = gradient[index];
        const float* const from = upstream[matrix.RowOf(list)];
        team.Combine(to, columns, matrix.heads + 1, [&](size_t head) {
          if (head == matrix.heads) return Term{to};
          return Term{from + (head * columns), matrix.weights ? matrix.weights[entry][head] : even};
        });
      }
    }
  }

  SparseMatrix matrix;
  size_t rows = 0;  // The rows and columns of `gradient`, which is that of SparseProduct::in.
  size_t columns = 0;
  ConstRows upstream;
  Rows gradient;
  bool add = false;
};

// The gradient of the weights of a SparseProduct that has no entry of kNoIndex.
struct SparseWeightsBackward {
  constexpr size_t tasks() const { return forward.matrix.lists; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t list, const Team& team) const {
    const SparseMatrix& matrix = forward.matrix;
    const Range entries = matrix.Entries(list);
    for (size_t entry = entries.begin; entry < entries.end; ++entry) {
      for (size_t head = 0; head < matrix.heads; ++head) {
        const float dot = team.Dot(upstream[matrix.RowOf(list)] + (head * forward.columns),
                                   forward.in[matrix.IndexAt(entry)], forward.columns);
        team.Once([&] { gradient[entry][head] = dot; });
      }
    }
  }

  SparseProduct forward;  // The forward kernel, whose `out` is not read.
  ConstRows upstream;
  Rows gradient;
};

// out(entry, head) = the softmax over a list of leaky_relu(of_entry + of_list). No list is empty.
struct SparseSoftmax {
  constexpr size_t tasks() const { return lists; }

  constexpr float Logit(size_t list, size_t entry, size_t head) const {
    return of_entry[entry][head] + of_list[list][head];
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t list, const Team& team) const {
    const size_t first = indptr[list];
    const size_t count = indptr[list + 1] - first;
    for (size_t head = 0; head < heads; ++head) {
      const auto score = [&](size_t i) { return LeakyRelu(Logit(list, first + i, head)); };
      const float most = team.Max(count, score);
      team.For(count, [&](size_t i) { out[first + i][head] = ExpOfNegative(score(i) - most); });
      const float total = team.Sum(count, [&](size_t i) { return out[first + i][head]; });
      team.For(count, [&](size_t i) { out[first + i][head] /= total; });
    }
  }

  size_t lists = 0;
  const uint32_t* indptr = nullptr;
  size_t heads = 1;
  ConstRows of_entry;
  ConstRows of_list;
  Rows out;
};

struct SparseSoftmaxBackward {
  constexpr size_t tasks() const { return forward.lists; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t list, const Team& team) const {
    const size_t first = forward.indptr[list];
    const size_t count = forward.indptr[list + 1] - first;
    for (size_t head = 0; head < forward.heads; ++head) {
      const float mean = team.Sum(count, [&](size_t i) {
        return forward.out[first + i][head] * upstream[first + i][head];
      });
      team.For(count, [&](size_t i) {
        const size_t entry = first + i;
        const float slope = forward.Logit(list, entry, head) > 0 ? 1 : kLeakySlope;
        of_entry[entry][head] = forward.out[entry][head] * (upstream[entry][head] - mean) * slope;
      });
      const float total = team.Sum(count, [&](size_t i) { return of_entry[first + i][head]; });
      team.Once([&] { of_list[list][head] = total; });
    }
  }

  SparseSoftmax forward;
  ConstRows upstream;
  Rows of_entry;  // This and the next are the gradients of the forward operands so named.
  Rows of_list;
};

}  // namespace sluice::portable
