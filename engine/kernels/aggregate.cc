// Aggregation with no per-edge messages: each row is added straight into its destination.
//
// The destinations are scattered over far more memory than any cache, so the loop is bound by
// memory latency unless it asks for them well ahead.
#include "engine/kernels/aggregate.h"

#include <algorithm>
#include <span>

#include "engine/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/aggregate.cc"
#include <hwy/foreach_target.h>

#include "engine/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

constexpr size_t kPrefetchBytes = 4096;
// Sums are fetched into L2, on the way to which more misses overlap. Zen 5 adds a fifth faster with
// them fetched into L1.
constexpr int kSumsLocality = HWY_TARGET == HWY_AVX3_ZEN4 ? 3 : 2;

template <typename Element, bool kRound>
void AddRowsOf(std::span<const RowAdder::Move> moves, Range columns, const Accumulators& into,
               uint32_t groups) {
  std::byte* const data = into.data;
  const size_t row_bytes = into.row_bytes();
  const size_t root_offset = into.dim * sizeof(float);
  const bool narrow_roots = into.narrow;
  const size_t group_width = into.dim / std::max(groups, 1U);
  const auto place = [=](Target target) HWY_ATTR {
    return data + (target.destination() * row_bytes) + (target.root() * root_offset);
  };

  const size_t count = columns.size();
  const size_t ahead = std::clamp<size_t>(kPrefetchBytes / (count * sizeof(Element)), 1, 32);
  for (const RowAdder::Move& move : moves.first(std::min(ahead, moves.size()))) {
    Prefetch(place(move.target), std::min(count * sizeof(float), kPrefetchBytes));
    Prefetch(move.row, std::min(count * sizeof(Element), kPrefetchBytes));
  }
  for (size_t i = 0; i < moves.size(); ++i) {
    const Target target = moves[i].target;
    const RowAdder::Move& later = moves[std::min(i + ahead, moves.size() - 1)];
    const auto* later_to = reinterpret_cast<const float*>(place(later.target));
    const auto* later_from = reinterpret_cast<const Element*>(later.row);
    const auto* from = reinterpret_cast<const Element*>(moves[i].row);
    if (narrow_roots && target.root()) {
      auto* to = reinterpret_cast<hwy::bfloat16_t*>(place(target)) + columns.begin;
      ForVectors(count, [&](size_t c, auto extent) HWY_ATTR {
        __builtin_prefetch(later_to + c);
        __builtin_prefetch(later_from + c);
        Store(Load(from + c, extent), to + c, extent);
      });
      continue;
    }
    float* to = reinterpret_cast<float*>(place(target)) + columns.begin;
    const Vector keep = hn::BitCast(kFloats, hn::Set(kWords, target.first() - 1U));
    const auto add = [&](size_t first, size_t size, const auto& scaled) HWY_ATTR {
      ForVectors(size, [&](size_t more, auto extent) HWY_ATTR {
        const size_t c = first + more;
        __builtin_prefetch(later_to + c, 0, kSumsLocality);
        __builtin_prefetch(later_from + c);
        const Vector value = kRound ? Rounded(Load(from + c, extent)) : Load(from + c, extent);
        Store(hn::Add(hn::And(keep, Load(to + c, extent)), scaled(value)), to + c, extent);
      });
    };
    if (groups == 0 || target.root()) {
      add(0, count, [](Vector value) HWY_ATTR { return value; });
      continue;
    }
    __builtin_prefetch(later.edge_weights);
    for (size_t group = 0; group < groups; ++group) {
      const size_t begin = std::max(group * group_width, columns.begin);
      const size_t end = std::min((group + 1) * group_width, columns.end);
      if (begin >= end) continue;
      const Vector weight = hn::Set(kFloats, moves[i].edge_weights[group]);
      add(begin - columns.begin, end - begin,
          [&](Vector value) HWY_ATTR { return hn::Mul(weight, value); });
    }
  }
}

void AddRows(FeatureType type, std::span<const RowAdder::Move> moves, Range columns,
             const Accumulators& into, uint32_t groups) {
  if (into.KeptType(type) != type) {
    AddRowsOf<float, true>(moves, columns, into, groups);
    return;
  }
  WithElement(type, [&](auto element) HWY_ATTR {
    AddRowsOf<decltype(element), false>(moves, columns, into, groups);
  });
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(AddRows);

void RowAdder::AddColumns(const std::byte* values, Range columns, Target target,
                          const float* edge_weights) {
  if (!Owns(target)) return;
  Flush();
  const Move move{values, target, edge_weights};
  HWY_DYNAMIC_DISPATCH(AddRows)(type_, {&move, 1}, columns, into_, groups_);
}

void RowAdder::Flush() {
  HWY_DYNAMIC_DISPATCH(AddRows)(type_, {queue_.data(), queued_}, columns_, into_, groups_);
  queued_ = 0;
}

}  // namespace sluice
#endif
