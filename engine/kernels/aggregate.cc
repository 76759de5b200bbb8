// Aggregation with no per-edge messages: each row is added straight into its destination.
//
// The destinations are scattered over far more memory than any cache, so the loop is bound by
// memory latency unless it asks for them well ahead. Even a prefetch stays in the processor's
// window until its page is found, so the fewer instructions a row takes, the more rows are under
// way. That is why addresses are worked out beforehand, and why the loop is unrolled.
#include "engine/kernels/aggregate.h"

#include <algorithm>
#include <utility>

#include "engine/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/aggregate.cc"
#include <hwy/foreach_target.h>

#include "engine/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

// Sums are fetched into L2, on the way to which more misses overlap. Zen 5 adds a fifth faster with
// them fetched into L1.
constexpr int kSumsLocality = HWY_TARGET == HWY_AVX3_ZEN4 ? 3 : 2;

using Move = RowAdder::Move;

// Adds the row of one move, or some of it, and prefetches as much of a later one.
template <typename Element, bool kRound>
struct RowMove {
  HWY_INLINE RowMove(const Move& move, const Move& later)
      : from(reinterpret_cast<const Element*>(move.row)),
        to(move.sums()),
        later_from(reinterpret_cast<const Element*>(later.row)),
        later_to(later.sums()),
        keep(hn::BitCast(kFloats, hn::Set(kWords, 0U - move.continues()))) {}

  template <typename Extent, typename Scaled>
  HWY_INLINE void Add(size_t c, Extent extent, const Scaled& scaled) const {
    __builtin_prefetch(later_to + c, 0, kSumsLocality);
    __builtin_prefetch(later_from + c);
    const Vector value = kRound ? Rounded(Load(from + c, extent)) : Load(from + c, extent);
    Store(hn::Add(hn::And(keep, Load(to + c, extent)), scaled(value)), to + c, extent);
  }

  // Adds `count` columns, of which there are at least kVectors whole vectors.
  template <size_t kVectors, typename Scaled>
  HWY_INLINE void AddAll(size_t count, const Scaled& scaled) const {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) Add(v * kLanes, Whole{}, scaled);
    if (count == kVectors * kLanes) return;
    ForVectors(count - (kVectors * kLanes), [&](size_t more, auto extent) HWY_ATTR {
      Add((kVectors * kLanes) + more, extent, scaled);
    });
  }

  void CopyAsBf16(size_t count) const {
    ForVectors(count, [&](size_t c, auto extent) HWY_ATTR {
      __builtin_prefetch(later_to + c, 0, kSumsLocality);
      __builtin_prefetch(later_from + c);
      Store(Load(from + c, extent), reinterpret_cast<hwy::bfloat16_t*>(to) + c, extent);
    });
  }

  const Element* from;
  float* to;
  const Element* later_from;
  const float* later_to;
  Vector keep;
};

template <typename Element, bool kRound, size_t kVectors>
HWY_NOINLINE void AddUnrolled(const RowAdder::Job& shared) {
  const RowAdder::Job job = shared;
  const size_t count = job.columns.size();
  const auto as_is = [](Vector value) HWY_ATTR { return value; };
  // Roots that are floats are added like any other row, unless the others have weights.
  const bool plain = job.groups == 0 && !job.narrow_roots;
  for (size_t i = 0; plain && i < job.count; ++i) {
    RowMove<Element, kRound>(job.moves[i], job.moves[i + job.ahead])
        .template AddAll<kVectors>(count, as_is);
  }
  for (size_t i = 0; !plain && i < job.count; ++i) {
    const RowMove<Element, kRound> move(job.moves[i], job.moves[i + job.ahead]);
    const bool root = job.moves[i].root();
    if (root && job.narrow_roots) {
      move.CopyAsBf16(count);
    } else if (root || job.groups == 0) {
      move.template AddAll<kVectors>(count, as_is);
    } else if (job.groups == 1) {
      const Vector weight = hn::Set(kFloats, *job.moves[i].edge_weights);
      move.template AddAll<kVectors>(count,
                                     [&](Vector value) HWY_ATTR { return hn::Mul(weight, value); });
    } else {
      __builtin_prefetch(job.moves[i + job.ahead].edge_weights);
      for (size_t group = 0; group < job.groups; ++group) {
        const size_t begin = std::max(group * job.group_width, job.columns.begin);
        const size_t end = std::min((group + 1) * job.group_width, job.columns.end);
        const Vector weight = hn::Set(kFloats, job.moves[i].edge_weights[group]);
        ForVectors(end - std::min(begin, end), [&](size_t more, auto extent) HWY_ATTR {
          move.Add(begin - job.columns.begin + more, extent,
                   [&](Vector value) HWY_ATTR { return hn::Mul(weight, value); });
        });
      }
    }
  }
}

template <typename Element, bool kRound>
void AddRowsOf(const RowAdder::Job& job) {
  const size_t count = job.columns.size();
  for (size_t i = 0; i < job.ahead; ++i) {
    Prefetch(job.moves[i].sums(), std::min(count * sizeof(float), RowAdder::kAheadBytes));
    Prefetch(job.moves[i].row, std::min(count * sizeof(Element), RowAdder::kAheadBytes));
  }
  if (count >= 8 * kLanes) return AddUnrolled<Element, kRound, 8>(job);
  if (count >= 2 * kLanes) return AddUnrolled<Element, kRound, 2>(job);
  if (count >= kLanes) return AddUnrolled<Element, kRound, 1>(job);
  AddUnrolled<Element, kRound, 0>(job);
}

void AddRows(FeatureType type, bool rounds, const RowAdder::Job& job) {
  if (rounds) return AddRowsOf<float, true>(job);
  WithElement(type, [&](auto element) HWY_ATTR { AddRowsOf<decltype(element), false>(job); });
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(AddRows);

void RowAdder::KeepTo(Range columns) {
  Flush();
  columns_ = columns;
  starts_ = {columns.begin * sizeof(float),
             (into_.dim * sizeof(float)) + (columns.begin * ElementBytes(into_.root_type()))};
}

// It works on copies of the members, which a store to the queue might change for all that the
// compiler knows.
size_t RowAdder::AddSorted(std::span<const uint64_t> keys, EdgeKeys edge_keys,
                           const std::byte* table, size_t row_bytes, Range rows,
                           const float* edge_weights) {
  std::byte* const sums = into_.data + starts_[0];
  const size_t to_root = starts_[1] - starts_[0];
  const size_t sum_bytes = row_bytes_;
  const Range owned = destinations_;
  const size_t groups = groups_;
  for (size_t i = 0;; Flush()) {
    Move* next = &queue_[queued_];
    const size_t end = std::min(keys.size(), i + kQueued - queued_);
    for (; i < end && edge_keys.SourceOf(keys[i]) < rows.end; ++i) {
      const Target target = edge_keys.TargetOf(keys[i]);
      *next = {table + ((edge_keys.SourceOf(keys[i]) - rows.begin) * row_bytes),
               sums + (target.destination() * sum_bytes) + (target.root() * to_root),
               edge_weights + (i * groups), target};
      next += static_cast<size_t>(target.destination() - owned.begin < owned.size());
    }
    queued_ = next - queue_.data();
    if (i == end && i < keys.size()) continue;
    if (queued_ == kQueued) Flush();
    return i;
  }
}

void RowAdder::AddColumns(const std::byte* values, Range columns, Target target,
                          const float* edge_weights) {
  if (!Owns(target)) return;
  const Range usual = columns_;
  KeepTo(columns);
  Add(values, target, edge_weights);
  KeepTo(usual);
}

void RowAdder::Flush() {
  if (queued_ == 0) return;
  const size_t ahead = std::clamp<size_t>(kAheadBytes / (columns_.size() * sizeof(float)), 1,
                                          std::min(queued_, kMostAhead));
  std::fill_n(&queue_[queued_], ahead, queue_[queued_ - 1]);
  HWY_DYNAMIC_DISPATCH(AddRows)(type_, into_.KeptType(type_) != type_,
                                {queue_.data(), std::exchange(queued_, 0), ahead, columns_, groups_,
                                 into_.dim / std::max(groups_, 1U), into_.narrow && into_.roots});
}

}  // namespace sluice
#endif
