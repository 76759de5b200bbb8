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

template <typename Element, bool kScaled>
class Puller {
 public:
  explicit Puller(const portable::Pull& job)
      : job_(job),
        dim_(job.into.dim),
        last_edge_(std::max<size_t>(job.indptr[job.into.rows], 1) - 1),
        ahead_(std::clamp<size_t>(kPrefetchBytes / (dim_ * sizeof(Element)), 2, 32)) {}

  void Run(Range destinations) const {
    for (size_t d = destinations.begin; d < destinations.end; ++d) {
      auto* sums = reinterpret_cast<float*>(job_.into.data + (d * job_.into.row_bytes()));
      const Range run = job_.SlabEdges(d);
      SumRun(run, job_.Begun(d, run), sums);
      if (!job_.into.roots || !job_.Has(job_.RootKey(d))) continue;
      const Element* root = RowOf(job_.RootKey(d));
      const Element* later = RowOf(job_.RootKey(std::min(d + kRootsAhead, destinations.end - 1)));
      if (job_.into.narrow) {
        Copy(root, later, reinterpret_cast<hwy::bfloat16_t*>(sums + dim_));
      } else {
        Copy(root, later, sums + dim_);
      }
    }
  }

  void Sum(size_t destination, float* sums) const {
    SumRun(job_.SlabEdges(destination), /*begun=*/false, sums);
  }

 private:
  const Element* RowOf(uint64_t key) const {
    return reinterpret_cast<const Element*>(job_.table) + (job_.RowOf(key) * dim_);
  }

  HWY_INLINE void SumRun(Range run, bool begun, float* sums) const {
    size_t column = 0;
    for (; column + (kWideVectors * kLanes) <= dim_; column += kWideVectors * kLanes) {
      SumColumns<kWideVectors>(run, begun, column, Whole{}, sums);
    }
    ForVectors(dim_ - column, [&](size_t more, auto extent) HWY_ATTR {
      SumColumns<1>(run, begun, column + more, extent, sums);
    });
  }

  template <size_t kVectors, typename Extent>
  HWY_INLINE void SumColumns(Range run, bool begun, size_t column, Extent extent,
                             float* sums) const {
    Vector total[kVectors];
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      total[v] = begun ? Load(sums + column + (v * kLanes), extent) : hn::Zero(kFloats);
    }
    for (size_t i = run.begin; i < run.end; ++i) {
      const uint64_t later = job_.keys[std::min(i + ahead_, last_edge_)];
      Prefetch(RowOf(later) + column, kVectors * kLanes * sizeof(Element));
      if (kScaled && job_.norms != nullptr) __builtin_prefetch(job_.norms + job_.RowOf(later));
      const Element* row = RowOf(job_.keys[i]) + column;
      const Vector weight = hn::Set(kFloats, kScaled ? job_.WeightAt(i) : 1);
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        const Vector value = Load(row + (v * kLanes), extent);
        total[v] = hn::Add(total[v], kScaled ? hn::Mul(weight, value) : value);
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

  const portable::Pull job_;
  const size_t dim_;
  const size_t last_edge_;
  const size_t ahead_;  // How far ahead to prefetch, in rows.
};

template <typename Use>
HWY_INLINE void WithPuller(const portable::Pull& job, const Use& use) {
  WithElement(job.type, [&](auto element) HWY_ATTR {
    if (job.edge_weights == nullptr) {
      use(Puller<decltype(element), false>(job));
    } else {
      use(Puller<decltype(element), true>(job));
    }
  });
}

void Pull(const portable::Pull& job, Range destinations) {
  WithPuller(job, [&](const auto& puller) HWY_ATTR { puller.Run(destinations); });
}

void PullOne(const portable::Pull& job, size_t destination, float* sums) {
  WithPuller(job, [&](const auto& puller) HWY_ATTR { puller.Sum(destination, sums); });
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
HWY_EXPORT(PullOne);
HWY_EXPORT(Round);

void PullRows(const portable::Pull& job, Range destinations) {
  HWY_DYNAMIC_DISPATCH(Pull)(job, destinations);
}

void PullSums(const portable::Pull& job, size_t destination, float* sums) {
  HWY_DYNAMIC_DISPATCH(PullOne)(job, destination, sums);
}

void RoundValues(std::span<const float> values, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(Round)(values, out);
}

}  // namespace sluice
#endif
