#include "storage/base/keyed_random.h"

#include <gtest/gtest.h>

#include <array>

namespace sluice {
namespace {

TEST(RandomPermutation, IsABijectionThatItsInverseUndoes) {
  for (const uint64_t size : {1, 2, 3, 4, 5, 255, 256, 257, 10'007}) {
    const RandomPermutation shuffle(size, RandomKey(size));
    for (uint64_t i = 0; i < size; ++i) {
      ASSERT_LT(shuffle(i), size);
      ASSERT_EQ(shuffle.Inverse(shuffle(i)), i);
    }
  }
  const RandomPermutation huge(uint64_t{1} << 40, RandomKey(0));
  EXPECT_EQ(huge.Inverse(huge(987'654'321'012)), 987'654'321'012);
}

TEST(RandomPermutation, SendsAnIndexToEveryPlaceEquallyOften) {
  constexpr int kPlaces = 50;
  constexpr int kEach = 400;
  std::array<int, kPlaces> counts{};
  for (int key = 0; key < kPlaces * kEach; ++key) {
    ++counts.at(RandomPermutation(kPlaces, RandomKey(key))(7));
  }
  double chi_square = 0;
  for (const int count : counts) chi_square += (count - kEach) * (count - kEach) / double{kEach};
  EXPECT_LT(chi_square, 85.4);  // The 99.9th percentile for 49 degrees of freedom.
}

}  // namespace
}  // namespace sluice
