// Loads and stores of whole and partial vectors of floats, from and to any stored type.
// Highway includes this once for each vector unit.
#if defined(SLUICE_KERNELS_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLUICE_KERNELS_LANES_INL_H
#undef SLUICE_KERNELS_LANES_INL_H
#else
#define SLUICE_KERNELS_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <type_traits>

#include "sluice/feature_type.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Words = hn::RebindToUnsigned<Floats>;
using Vector = hn::Vec<Floats>;

inline constexpr Floats kFloats;
inline constexpr Words kWords;
inline constexpr size_t kLanes = hn::MaxLanes(kFloats);
inline constexpr size_t kCacheLine = 64;

struct Whole {};
struct Partial {
  size_t lanes;
};

// Calls body(index, Whole) for each vector of [0, count), and body(index, Partial) for the rest.
template <typename Body>
HWY_INLINE void ForVectors(size_t count, const Body& body) {
  size_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, Whole{});
  if (index < count) body(index, Partial{count - index});
}

// Lanes past a partial extent are zero.
template <typename T, typename Extent>
HWY_INLINE Vector Load(const T* from, Extent extent) {
  const hn::Rebind<T, Floats> stored;
  hn::Vec<decltype(stored)> values;
  if constexpr (std::is_same_v<Extent, Whole>) {
    values = hn::LoadU(stored, from);
  } else {
    values = hn::LoadN(stored, from, extent.lanes);
  }
  if constexpr (std::is_same_v<T, float>) {
    return values;
  } else {
    return hn::PromoteTo(kFloats, values);
  }
}

template <typename T, typename Extent>
HWY_INLINE void Store(Vector vector, T* to, Extent extent) {
  const hn::Rebind<T, Floats> stored;
  hn::Vec<decltype(stored)> values;
  if constexpr (std::is_same_v<T, float>) {
    values = vector;
  } else {
    values = hn::DemoteTo(stored, vector);
  }
  if constexpr (std::is_same_v<Extent, Whole>) {
    hn::StoreU(values, stored, to);
  } else {
    hn::StoreN(values, stored, to, extent.lanes);
  }
}

// Rounds each value to the nearest bf16.
HWY_INLINE Vector Rounded(Vector values) {
  return hn::PromoteTo(kFloats, hn::DemoteTo(hn::Rebind<hwy::bfloat16_t, Floats>(), values));
}

// Calls body with a value of the C++ type that `type` stands for.
template <typename Body>
HWY_INLINE void WithElement(FeatureType type, const Body& body) {
  switch (type) {
    case FeatureType::kF32:
      return body(float{});
    case FeatureType::kF16:
      return body(hwy::float16_t{});
    case FeatureType::kBf16:
      return body(hwy::bfloat16_t{});
  }
}

HWY_INLINE void Prefetch(const void* data, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += kCacheLine) {
    __builtin_prefetch(static_cast<const std::byte*>(data) + offset);
  }
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
