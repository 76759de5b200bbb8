// Conversions between floats and the stored feature types. Narrowing rounds to the nearest, ties to
// even.
#pragma once

#include <cstddef>
#include <span>

#include "sluice/dataset.h"

namespace sluice {

// The largest finite value of `type`.
float LargestValue(FeatureType type);

// Floats to `type` and back. `bytes` holds one element for each value, at any alignment.
void EncodeFloats(std::span<const float> values, FeatureType type, std::byte* bytes);
void DecodeFloats(const std::byte* bytes, FeatureType type, std::span<float> values);

}  // namespace sluice
