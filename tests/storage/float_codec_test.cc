#include "storage/format/float_codec.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>

namespace sluice {
namespace {

uint16_t Encode(float value, FeatureType type) {
  uint16_t bits = 0;
  EncodeFloats({&value, 1}, type, reinterpret_cast<std::byte*>(&bits));
  return bits;
}

float Decode(uint16_t bits, FeatureType type) {
  float value = 0;
  DecodeFloats(reinterpret_cast<const std::byte*>(&bits), type, {&value, 1});
  return value;
}

// Checks every finite value against the definition, and the rounding on each side of every tie.
void ExpectExact(FeatureType type, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const auto defined = [&](int bits) {
    const int exponent = bits >> fraction_bits;
    const int fraction =
        (bits & ((1 << fraction_bits) - 1)) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
  };
  const int infinity = ((2 * bias) + 1) << fraction_bits;
  for (int bits = 0; bits < infinity; ++bits) {
    ASSERT_EQ(Decode(bits | 0x8000, type), -defined(bits));
    ASSERT_EQ(Encode(-Decode(bits, type), type), bits | 0x8000);
    const auto tie = static_cast<float>((defined(bits) + defined(bits + 1)) / 2);
    ASSERT_EQ(Encode(std::nextafter(tie, 0.0F), type), bits);
    ASSERT_EQ(Encode(tie, type), bits + (bits % 2));
    ASSERT_EQ(Encode(std::nextafter(tie, INFINITY), type), bits + 1);
  }
  EXPECT_EQ(LargestValue(type), defined(infinity - 1));
  EXPECT_EQ(Decode(Encode(INFINITY, type), type), INFINITY);
  EXPECT_TRUE(std::isnan(Decode(Encode(NAN, type), type)));
}

TEST(FloatCodec, HalvesAreExactAndRoundToEven) { ExpectExact(FeatureType::kF16, 10); }
TEST(FloatCodec, BrainFloatsAreExactAndRoundToEven) { ExpectExact(FeatureType::kBf16, 7); }

}  // namespace
}  // namespace sluice
