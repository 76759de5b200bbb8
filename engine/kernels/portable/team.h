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

// As std::min, which takes references, and so cannot take a constant on a GPU.
constexpr uint64_t Least(uint64_t a, uint64_t b) { return a < b ? a : b; }

inline constexpr size_t kQuad = 4;

// Values that one lane moves with one instruction, if their address is a multiple of their size.
template <typename T, size_t kCount>
struct alignas(kCount * sizeof(T)) Packet {
  SLUICE_PORTABLE static bool Fits(const void* address) {
    return reinterpret_cast<uintptr_t>(address) % sizeof(Packet) == 0;
  }
  SLUICE_PORTABLE static Packet Load(const T* from) {
    if (Fits(from)) return *reinterpret_cast<const Packet*>(from);
    Packet packet;
    for (size_t i = 0; i < kCount; ++i) packet.at[i] = from[i];
    return packet;
  }
  SLUICE_PORTABLE void Store(T* to) const {
    if (Fits(to)) {
      *reinterpret_cast<Packet*>(to) = *this;
    } else {
      for (size_t i = 0; i < kCount; ++i) to[i] = at[i];
    }
  }

  T at[kCount];
};

using Quad = Packet<float, kQuad>;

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
    const auto combine = [&](size_t column, auto sums) {
      for (size_t i = 0; i < count; ++i) {
        const Term term = term_of(i);
        if (term.row == nullptr) continue;
        const auto values = sums.Load(term.row + column);
        for (size_t c = 0; c < sizeof sums / sizeof(float); ++c)
          sums.at[c] += term.scale * values.at[c];
      }
      sums.Store(out + column);
    };
    const size_t quads = columns / kQuad;
    For(quads, [&](size_t quad) { combine(quad * kQuad, Quad{}); });
    For(columns % kQuad, [&](size_t c) { combine((quads * kQuad) + c, Packet<float, 1>{}); });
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
