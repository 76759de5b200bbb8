// Random numbers that are a function of a key, so that they never depend on which thread asks, or
// when. The generator is SplitMix64 (Steele, Lea and Flood 2014) used in counter mode.
#pragma once

#include <bit>
#include <cstdint>

namespace sluice {

// A bijection in which every input bit reaches every output bit.
constexpr uint64_t Mix64(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

inline constexpr uint64_t kGoldenGamma = 0x9E3779B97F4A7C15;

// Names one stream of random numbers: RandomKey(seed).With(epoch).With(node).
class RandomKey {
 public:
  constexpr explicit RandomKey(uint64_t seed) : bits_(Mix64(seed + kGoldenGamma)) {}

  constexpr RandomKey With(uint64_t part) const { return RandomKey(bits_ ^ (part * kGoldenGamma)); }
  constexpr uint64_t bits() const { return bits_; }

 private:
  uint64_t bits_;
};

class RandomStream {
 public:
  constexpr explicit RandomStream(RandomKey key) : state_(key.bits()) {}

  constexpr uint64_t Next() { return Mix64(state_ += kGoldenGamma); }

  // A uniform integer in [0, bound), to within bound / 2^64.
  constexpr uint64_t Below(uint64_t bound) {
    return static_cast<uint64_t>((static_cast<__uint128_t>(Next()) * bound) >> 64);
  }

  // A uniform real in [0, 1).
  constexpr double Unit() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

// A shuffle of [0, size) that takes no memory: a Feistel network over the next power of four,
// applied again until the value falls in range.
class RandomPermutation {
 public:
  constexpr RandomPermutation(uint64_t size, RandomKey key)
      : size_(size), key_(key.bits()), half_bits_((std::bit_width(size) + 1) / 2) {}

  // The value that `index` is shuffled to. Requires index < size.
  constexpr uint64_t operator()(uint64_t index) const {
    const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
    do {
      uint64_t left = index >> half_bits_;
      uint64_t right = index & mask;
      for (uint64_t round = 1; round <= kRounds; ++round) {
        const uint64_t next = left ^ (Mix64((key_ + (round * kGoldenGamma)) ^ right) & mask);
        left = right;
        right = next;
      }
      index = (left << half_bits_) | right;
    } while (index >= size_);
    return index;
  }

  // The index that is shuffled to `value`.
  constexpr uint64_t Inverse(uint64_t value) const {
    const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
    do {
      uint64_t left = value >> half_bits_;
      uint64_t right = value & mask;
      for (uint64_t round = kRounds; round >= 1; --round) {
        const uint64_t last = right ^ (Mix64((key_ + (round * kGoldenGamma)) ^ left) & mask);
        right = left;
        left = last;
      }
      value = (left << half_bits_) | right;
    } while (value >= size_);
    return value;
  }

 private:
  static constexpr uint64_t kRounds = 6;

  uint64_t size_;
  uint64_t key_;
  int half_bits_;
};

}  // namespace sluice
