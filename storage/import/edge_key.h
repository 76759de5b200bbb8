// An edge as an integer that sorts by destination, then source, then value. A narrow key is for ids
// of four bytes and no value.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "storage/import/topology.h"
#include "storage/sort/float_order.h"
#include "storage/sort/key_sort.h"

namespace sluice {

// Key is uint64_t or WideKey.
template <typename Key>
Key PackEdge(const Edge& edge, EdgeValue kind) {
  if constexpr (std::is_same_v<Key, uint64_t>) {
    return (edge.dst << 32) | edge.src;
  } else {
    const uint32_t value =
        kind == EdgeValue::kWeight ? OrderedBits(std::bit_cast<float>(edge.value)) : edge.value;
    return (Key{edge.dst} << 80) | (Key{edge.src} << 32) | value;
  }
}

inline Edge UnpackEdge(uint64_t key, EdgeValue /*kind*/) {
  return {.src = key & UINT32_MAX, .dst = key >> 32};
}

inline Edge UnpackEdge(WideKey key, EdgeValue kind) {
  const auto value = static_cast<uint32_t>(key);
  return {
      .src = static_cast<uint64_t>(key >> 32) & ((uint64_t{1} << 48) - 1),
      .dst = static_cast<uint64_t>(key >> 80),
      .value = kind == EdgeValue::kWeight ? std::bit_cast<uint32_t>(FloatOfOrdered(value)) : value};
}

// Whether two keys are of one edge. Edges that differ in relation are different edges.
inline bool SameEdge(uint64_t a, uint64_t b, EdgeValue /*kind*/) { return a == b; }
inline bool SameEdge(WideKey a, WideKey b, EdgeValue kind) {
  return kind == EdgeValue::kRelation ? a == b : a >> 32 == b >> 32;
}

}  // namespace sluice
