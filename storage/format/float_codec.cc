#include "storage/format/float_codec.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

// The conversions have no branches, so that the compiler vectorises their loops.
namespace sluice {
namespace {

constexpr uint32_t kInfinity = 0x7F80'0000;
// The difference between the biases of f32 and f16.
constexpr uint32_t kExponentShift = (127 - 15) << 23;
constexpr uint32_t kLeastNormalHalf = kExponentShift + (1 << 23);

uint32_t Choose(bool condition, uint32_t yes, uint32_t no) {
  return no ^ ((yes ^ no) & -static_cast<uint32_t>(condition));
}

uint32_t ShiftToNearestEven(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

uint16_t ToHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFF'FFFF;
  // Floats just above one half are 2^-24 apart, as subnormal halves are, so the adder rounds.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                             std::bit_cast<uint32_t>(0.5F);
  const uint32_t normal = std::min(ShiftToNearestEven(magnitude - kExponentShift, 13), 0x7C00U);
  const uint32_t number = Choose(magnitude < kLeastNormalHalf, subnormal, normal);
  return ((bits >> 16) & 0x8000) | Choose(magnitude > kInfinity, 0x7E00, number);
}

float FromHalf(uint16_t half) {
  const uint32_t magnitude = half & 0x7FFF;
  const auto subnormal =
      std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t normal =
      (magnitude << 13) + Choose(magnitude >= 0x7C00, 2 * kExponentShift, kExponentShift);
  return std::bit_cast<float>(((half & 0x8000U) << 16) |
                              Choose(magnitude < 0x400, subnormal, normal));
}

uint16_t ToBrain(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return Choose((bits & 0x7FFF'FFFF) > kInfinity, 0x7FC0, ShiftToNearestEven(bits, 16));
}

float FromBrain(uint16_t brain) { return std::bit_cast<float>(uint32_t{brain} << 16); }

template <uint16_t (*kNarrow)(float)>
void Encode(std::span<const float> values, std::byte* bytes) {
  for (size_t i = 0; i < values.size(); ++i) {
    const uint16_t narrow = kNarrow(values[i]);
    std::memcpy(bytes + (i * sizeof narrow), &narrow, sizeof narrow);
  }
}

template <float (*kWiden)(uint16_t)>
void Decode(const std::byte* bytes, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    uint16_t narrow = 0;
    std::memcpy(&narrow, bytes + (i * sizeof narrow), sizeof narrow);
    values[i] = kWiden(narrow);
  }
}

}  // namespace

float LargestValue(FeatureType type) {
  if (type == FeatureType::kF32) return std::numeric_limits<float>::max();
  return type == FeatureType::kF16 ? FromHalf(0x7BFF) : FromBrain(0x7F7F);
}

void EncodeFloats(std::span<const float> values, FeatureType type, std::byte* bytes) {
  if (type == FeatureType::kF16) {
    Encode<ToHalf>(values, bytes);
  } else if (type == FeatureType::kBf16) {
    Encode<ToBrain>(values, bytes);
  } else {
    std::memcpy(bytes, values.data(), values.size_bytes());
  }
}

void DecodeFloats(const std::byte* bytes, FeatureType type, std::span<float> values) {
  if (type == FeatureType::kF16) {
    Decode<FromHalf>(bytes, values);
  } else if (type == FeatureType::kBf16) {
    Decode<FromBrain>(bytes, values);
  } else {
    if (!values.empty()) std::memcpy(values.data(), bytes, values.size_bytes());
  }
}

}  // namespace sluice
