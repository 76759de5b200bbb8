// The mean and the variance of some floats, with the same bits in whatever order they come.
//
// A float is an integer times a power of two. Floats of about one size share a power, and their
// integers and the squares of those are added up without rounding.
#pragma once

#include <array>
#include <cstdint>

namespace sluice {

class ExactMoments {
 public:
  struct Summary {
    double count = 0;
    double mean = 0;
    double variance = 0;  // Of the population.
  };

  // `value` is finite. Up to 2^48 values may be added.
  void Add(float value);
  Summary Summarise() const;

 private:
  static constexpr int kExponentsInBin = 16;

  struct Bin {
    __int128_t sum = 0;
    __int128_t squares = 0;
    int64_t count = 0;
  };

  std::array<Bin, 256 / kExponentsInBin> bins_;
};

}  // namespace sluice
