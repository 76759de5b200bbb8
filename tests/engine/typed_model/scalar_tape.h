// Reverse-mode derivatives of arithmetic on single doubles, so that a reference reads as maths.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

namespace sluice::test {

class ScalarTape;

// A number, and its place on a tape. A constant has no tape.
struct Traced {
  double value = 0;
  ScalarTape* tape = nullptr;
  size_t place = 0;
};

class ScalarTape {
 public:
  Traced Variable(double value) {
    steps_.emplace_back();
    return {value, this, steps_.size() - 1};
  }

  // A function of `a` and `b` that has this value, and these partial derivatives.
  static Traced Apply(double value, const Traced& a, double by_a, const Traced& b = {},
                      double by_b = 0) {
    ScalarTape* const tape = a.tape != nullptr ? a.tape : b.tape;
    if (tape == nullptr) return {value};
    tape->steps_.push_back({a.place, b.place, by_a, by_b});
    return {value, tape, tape->steps_.size() - 1};
  }

  // The derivative of `result` by the number at each place.
  std::vector<double> Derivatives(const Traced& result) const {
    std::vector<double> all(steps_.size());
    all[result.place] = 1;
    for (size_t place = result.place; place > 0; --place) {
      const Step& step = steps_[place];
      all[step.a] += all[place] * step.by_a;
      all[step.b] += all[place] * step.by_b;
    }
    return all;
  }

 private:
  struct Step {
    size_t a = 0;
    size_t b = 0;
    double by_a = 0;
    double by_b = 0;
  };

  std::vector<Step> steps_ = std::vector<Step>(1);  // Place 0 stands for every constant.
};

inline Traced operator+(const Traced& a, const Traced& b) {
  return ScalarTape::Apply(a.value + b.value, a, 1, b, 1);
}
inline Traced operator*(const Traced& a, const Traced& b) {
  return ScalarTape::Apply(a.value * b.value, a, b.value, b, a.value);
}
inline Traced operator*(double factor, const Traced& a) { return Traced{factor} * a; }
inline Traced Exp(const Traced& a) {
  return ScalarTape::Apply(std::exp(a.value), a, std::exp(a.value));
}
inline Traced Power(const Traced& a, double power) {
  return ScalarTape::Apply(std::pow(a.value, power), a, power * std::pow(a.value, power - 1));
}
inline Traced Rectified(const Traced& a, double slope = 0) { return a.value > 0 ? a : slope * a; }

}  // namespace sluice::test
