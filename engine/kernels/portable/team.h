// Portable kernels are written once, for the CPU and the GPU. A kernel is a plain struct of
// operands with `tasks()` and a body, `operator()(task, team)`. Tasks are independent and write no
// value in common, so there are no atomics and their order decides nothing.
//
// A *team* runs one task: a warp on a GPU, a vector unit on a CPU. All its members run the body,
// and memory is written only through these calls, each of which ends with the team in step:
//
//   team.For(n, f)                  f(i) for each i below n, in any order
//   team.Once(f)                    f()
//   team.Sum(n, f), team.Max(n, f)  of f(i), known to every member
//   team.Dot(a, b, n)
//   team.Combine(out, n, count, f)  out[c] = the sum, in order, of f(i).scale * f(i).row[c]
//   team.Prefetch(data, bytes)      a hint
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define SLUICE_PORTABLE __host__ __device__
#else
#define SLUICE_PORTABLE
#endif

namespace sluice::portable {

struct Term {
  const float* row = nullptr;  // Null to skip the term.
  float scale = 1;
};

// A team of 32 lanes, in terms of how the lanes run. `Lanes` has
//
//   Each(f)             f(lane) on every lane, between barriers
//   Reduce(f, combine)  f(lane) of all lanes, combined in a butterfly
//
// A GPU's are the threads of a warp. Tests pass a loop, and so cover the same index space.
template <typename Lanes>
struct Warp {
  static constexpr size_t kSize = 32;

  template <typename Body>
  SLUICE_PORTABLE void For(size_t count, const Body& body) const {
    lanes.Each([&](size_t lane) {
      for (size_t i = lane; i < count; i += kSize) body(i);
    });
  }

  template <typename Body>
  SLUICE_PORTABLE void Once(const Body& body) const {
    For(1, [&](size_t) { body(); });
  }

  template <typename Value>
  SLUICE_PORTABLE float Sum(size_t count, const Value& value) const {
    return Fold(count, value, 0, [](float a, float b) { return a + b; });
  }

  template <typename Value>
  SLUICE_PORTABLE float Max(size_t count, const Value& value) const {
    return Fold(count, value, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
  }

  SLUICE_PORTABLE float Dot(const float* a, const float* b, size_t count) const {
    return Sum(count, [&](size_t i) { return a[i] * b[i]; });
  }

  template <typename TermOf>
  SLUICE_PORTABLE void Combine(float* out, size_t columns, size_t count,
                               const TermOf& term_of) const {
    For(columns, [&](size_t column) {
      float sum = 0;
      for (size_t i = 0; i < count; ++i) {
        const Term term = term_of(i);
        if (term.row != nullptr) sum += term.scale * term.row[column];
      }
      out[column] = sum;
    });
  }

  SLUICE_PORTABLE void Prefetch(const void* /*data*/, size_t /*bytes*/) const {}

  template <typename Value, typename Join>
  SLUICE_PORTABLE float Fold(size_t count, const Value& value, float start,
                             const Join& join) const {
    const auto share = [&](size_t lane) {
      float folded = start;
      for (size_t i = lane; i < count; i += kSize) folded = join(folded, value(i));
      return folded;
    };
    return lanes.Reduce(share, join);
  }

  Lanes lanes;
};

}  // namespace sluice::portable
