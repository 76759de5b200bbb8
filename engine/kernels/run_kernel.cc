#include "engine/kernels/run_kernel.h"

#include <algorithm>

#include "engine/kernels/pull.h"
#include "engine/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/run_kernel.cc"
#include <hwy/foreach_target.h>

#include "engine/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

constexpr size_t kWideVectors = 8;
constexpr size_t kMostPrefetchBytes = 2048;

// A CPU's team: see portable/team.h. The compiler vectorises the plain loops.
struct VectorTeam {
  template <typename Body>
  void For(size_t count, const Body& body) const {
    for (size_t i = 0; i < count; ++i) body(i);
  }

  template <typename Body>
  void Once(const Body& body) const {
    body();
  }

  template <typename Value>
  float Sum(size_t count, const Value& value) const {
    float sum = 0;
    size_t i = 0;
    if (count >= 4 * kLanes) {
      float sums[kLanes] = {};
      for (; i + kLanes <= count; i += kLanes) {
        for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += value(i + lane);
      }
      sum = hn::ReduceSum(kFloats, hn::LoadU(kFloats, sums));
    }
    for (; i < count; ++i) sum += value(i);
    return sum;
  }

  template <typename Value>
  float Max(size_t count, const Value& value) const {
    float most = -INFINITY;
    size_t i = 0;
    if (count >= 4 * kLanes) {
      Vector largest = hn::Set(kFloats, most);
      for (float values[kLanes]; i + kLanes <= count; i += kLanes) {
        for (size_t lane = 0; lane < kLanes; ++lane) values[lane] = value(i + lane);
        largest = hn::Max(largest, hn::LoadU(kFloats, values));
      }
      most = hn::ReduceMax(kFloats, largest);
    }
    for (; i < count; ++i) most = std::max(most, value(i));
    return most;
  }

  float Dot(const float* a, const float* b, size_t count) const {
    Vector even = hn::Zero(kFloats);
    Vector odd = even;
    size_t i = 0;
    for (; i + (2 * kLanes) <= count; i += 2 * kLanes) {
      even = hn::MulAdd(Load(a + i, Whole{}), Load(b + i, Whole{}), even);
      odd = hn::MulAdd(Load(a + i + kLanes, Whole{}), Load(b + i + kLanes, Whole{}), odd);
    }
    ForVectors(count - i, [&](size_t more, auto extent) HWY_ATTR {
      even = hn::MulAdd(Load(a + i + more, extent), Load(b + i + more, extent), even);
    });
    return hn::ReduceSum(kFloats, hn::Add(even, odd));
  }

  template <typename TermOf>
  void Combine(float* out, size_t columns, size_t count, const TermOf& term_of) const {
    size_t column = 0;
    for (; column + (kWideVectors * kLanes) <= columns; column += kWideVectors * kLanes) {
      CombineColumns<kWideVectors>(out, column, Whole{}, count, term_of);
    }
    for (; column + (4 * kLanes) <= columns; column += 4 * kLanes) {
      CombineColumns<4>(out, column, Whole{}, count, term_of);
    }
    for (; column + (2 * kLanes) <= columns; column += 2 * kLanes) {
      CombineColumns<2>(out, column, Whole{}, count, term_of);
    }
    ForVectors(columns - column, [&](size_t more, auto extent) HWY_ATTR {
      CombineColumns<1>(out, column + more, extent, count, term_of);
    });
  }

  void Prefetch(const void* data, size_t bytes) const {
    HWY_NAMESPACE::Prefetch(data, std::min(bytes, kMostPrefetchBytes));
  }

  template <size_t kVectors, typename Extent, typename TermOf>
  static void CombineColumns(float* out, size_t column, Extent extent, size_t count,
                             const TermOf& term_of) {
    Vector sums[kVectors];
    for (Vector& sum : sums) sum = hn::Zero(kFloats);
    for (size_t i = 0; i < count; ++i) {
      const portable::Term term = term_of(i);
      if (term.row == nullptr) continue;
      const Vector scale = hn::Set(kFloats, term.scale);
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(scale, Load(term.row + column + (v * kLanes), extent), sums[v]);
      }
    }
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) Store(sums[v], out + column + (v * kLanes), extent);
  }
};

// Inlining the body here is what compiles it for this vector unit.
template <typename Kernel>
[[gnu::flatten]] HWY_NOINLINE void RunBodies(const Kernel& shared, Range tasks) {
  const Kernel kernel = shared;
  if constexpr (requires { kernel.RunTogether(tasks, VectorTeam{}); }) {
    kernel.RunTogether(tasks, VectorTeam{});
  } else if constexpr (requires { kernel.RunInTurn(tasks); }) {
    kernel.RunInTurn(tasks);
  } else {
    for (size_t task = tasks.begin; task < tasks.end; ++task) kernel(task, VectorTeam{});
  }
}

// Most of a step's memory traffic is in Pull, so Pull has a version of its own with the same sums.
void RunBodies(const portable::Pull& kernel, Range tasks) {
  if (kernel.into.KeptType(kernel.type) == kernel.type) return PullRows(kernel, tasks);
  RunBodies<portable::Pull>(kernel, tasks);
}

void RunTasks(const portable::Kernel& kernel, Range tasks) {
  std::visit([&](const auto& chosen) HWY_ATTR { RunBodies(chosen, tasks); }, kernel);
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(RunTasks);

void RunKernel(ThreadPool& pool, const portable::Kernel& kernel) {
  constexpr size_t kFewestTasks = 32;  // The fewest tasks that are worth waking a thread for.
  const size_t tasks = std::visit([](const auto& chosen) { return chosen.tasks(); }, kernel);
  // Every run of this kernel reads the whole matrix, so each thread gets only one.
  const size_t each = std::holds_alternative<portable::SparseProductBackward>(kernel) ? 1 : 8;
  const size_t runs = std::min<size_t>(CeilDiv(tasks, kFewestTasks), each * pool.threads());
  pool.ParallelFor(runs, [&](size_t run, int) {
    HWY_DYNAMIC_DISPATCH(RunTasks)(kernel, ShareOf(tasks, runs, run));
  });
}

}  // namespace sluice
#endif
