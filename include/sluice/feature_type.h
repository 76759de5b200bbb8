#pragma once

#include <cstdint>

namespace sluice {

enum class FeatureType { kF32, kF16, kBf16 };

constexpr uint32_t ElementBytes(FeatureType type) { return type == FeatureType::kF32 ? 4 : 2; }

}  // namespace sluice
