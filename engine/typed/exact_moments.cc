#include "engine/typed/exact_moments.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace sluice {
namespace {

constexpr int kFractionBits = 23;
// A float is its significand, as an integer, times 2 to the power of its stored exponent less this.
constexpr int kIntegerBias = 127 + kFractionBits;

}  // namespace

void ExactMoments::Add(float value) {
  const auto bits = std::bit_cast<uint32_t>(std::abs(value));
  const uint32_t exponent = std::max(bits >> kFractionBits, 1U);
  const int64_t significand = bits - ((exponent - 1) << kFractionBits);
  const int64_t size = significand << (exponent % kExponentsInBin);
  Bin& bin = bins_[exponent / kExponentsInBin];
  bin.sum += value < 0 ? -size : size;
  bin.squares += __int128_t{size} * size;
  ++bin.count;
}

// Bins are joined by the formula of Chan, Golub and LeVeque (1979).
ExactMoments::Summary ExactMoments::Summarise() const {
  Summary all;
  double deviations = 0;  // The sum of the squared distances from the mean.
  for (int index = 0; index < std::ssize(bins_); ++index) {
    const Bin& bin = bins_[index];
    if (bin.count == 0) continue;
    // Distances from a whole number near the mean are exact, however large the mean is.
    const __int128_t near = bin.sum / bin.count;
    const __int128_t rest = bin.sum - (near * bin.count);
    const auto from_near = static_cast<double>(bin.squares - (near * (bin.sum + rest)));
    const auto count = static_cast<double>(bin.count);
    const double shift = static_cast<double>(rest) / count;
    const int power = (index * kExponentsInBin) - kIntegerBias;

    const double apart = std::ldexp(static_cast<double>(near) + shift, power) - all.mean;
    const double share = count / (all.count + count);
    deviations += std::ldexp(from_near - (count * shift * shift), 2 * power) +
                  (apart * apart * all.count * share);
    all.mean += apart * share;
    all.count += count;
  }
  if (all.count > 0) all.variance = deviations / all.count;
  return all;
}

}  // namespace sluice
