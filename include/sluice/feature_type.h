#pragma once

#include <cstdint>

#include "sluice/names.h"

namespace sluice {

enum class FeatureType { kF32, kF16, kBf16 };
constexpr auto NamesOf(FeatureType) { return std::array{"f32", "f16", "bf16"}; }

constexpr uint32_t ElementBytes(FeatureType type) { return type == FeatureType::kF32 ? 4 : 2; }

}  // namespace sluice
