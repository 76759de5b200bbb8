// The cost is that of fetching scattered rows, and the processor overlaps only the misses that are
// close together in the program. So sums stay in registers, which keeps the work on a row short.
#include "engine/kernels/pull.h"

#include <algorithm>

#include "engine/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/pull.cc"
#include <hwy/foreach_target.h>

#include "engine/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

constexpr size_t kWideVectors = 8;
constexpr size_t kPrefetchBytes = 8192;
constexpr size_t kRootsAhead = 4;

template <typename Element>
class Puller {
 public:
  explicit Puller(const PullJob& job)
      : job_(job),
        dim_(job.into.dim),
        ahead_(std::clamp<size_t>(kPrefetchBytes / (dim_ * sizeof(Element)), 2, 32)) {}

  void Run() const {
    const std::span<const uint64_t> keys = job_.neighbours;
    Range run;
    for (size_t i = 0; i < job_.roots.size(); ++i) {
      const uint32_t destination = DestinationOf(job_.roots[i]);
      run.begin = run.end;
      while (run.end < keys.size() && DestinationOf(keys[run.end]) == destination) ++run.end;
      auto* sums = reinterpret_cast<float*>(job_.into.data + (destination * job_.into.row_bytes()));
      SumRun(run, sums);
      const Element* root = RowOf(job_.roots[i]);
      const Element* later = RowOf(job_.roots[std::min(i + kRootsAhead, job_.roots.size() - 1)]);
      if (job_.into.roots == Accumulators::Roots::kBf16) {
        Copy(root, later, reinterpret_cast<hwy::bfloat16_t*>(sums + dim_));
      } else {
        Copy(root, later, sums + dim_);
      }
    }
  }

 private:
  uint32_t DestinationOf(uint64_t key) const { return job_.edge_keys.TargetOf(key).destination(); }

  const Element* RowOf(uint64_t key) const {
    return reinterpret_cast<const Element*>(job_.table) + (job_.edge_keys.SourceOf(key) * dim_);
  }

  HWY_INLINE void SumRun(Range run, float* sums) const {
    size_t column = 0;
    for (; column + (kWideVectors * kLanes) <= dim_; column += kWideVectors * kLanes) {
      SumColumns<kWideVectors>(run, column, Whole{}, sums);
    }
    ForVectors(dim_ - column, [&](size_t more, auto extent)
                                  HWY_ATTR { SumColumns<1>(run, column + more, extent, sums); });
  }

  template <size_t kVectors, typename Extent>
  HWY_INLINE void SumColumns(Range run, size_t column, Extent extent, float* sums) const {
    const std::span<const uint64_t> keys = job_.neighbours;
    Vector total[kVectors];
    for (Vector& vector : total) vector = hn::Zero(kFloats);
    for (size_t i = run.begin; i < run.end; ++i) {
      Prefetch(RowOf(keys[std::min(i + ahead_, keys.size() - 1)]) + column,
               kVectors * kLanes * sizeof(Element));
      const Element* row = RowOf(keys[i]) + column;
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        total[v] = hn::Add(total[v], Load(row + (v * kLanes), extent));
      }
    }
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) Store(total[v], sums + column + (v * kLanes), extent);
  }

  template <typename To>
  HWY_INLINE void Copy(const Element* from, const Element* later, To* to) const {
    Prefetch(later, dim_ * sizeof(Element));
    ForVectors(dim_, [&](size_t c, auto extent)
                         HWY_ATTR { Store(Load(from + c, extent), to + c, extent); });
  }

  const PullJob job_;
  const size_t dim_;
  const size_t ahead_;  // In rows.
};

void Pull(const PullJob& job) {
  WithElement(job.type, [&](auto element) HWY_ATTR { Puller<decltype(element)>(job).Run(); });
}

void Round(std::span<const float> values, std::byte* out) {
  ForVectors(values.size(), [&](size_t i, auto extent) HWY_ATTR {
    Store(Load(&values[i], extent), reinterpret_cast<hwy::bfloat16_t*>(out) + i, extent);
  });
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(Pull);
HWY_EXPORT(Round);

void PullRows(const PullJob& job) { HWY_DYNAMIC_DISPATCH(Pull)(job); }

void RoundValues(std::span<const float> values, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(Round)(values, out);
}

}  // namespace sluice
#endif
