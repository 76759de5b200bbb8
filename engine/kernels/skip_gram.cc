#include "engine/kernels/skip_gram.h"

#include <algorithm>
#include <cmath>

#include "engine/kernels/portable/table_rows.h"
#include "engine/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/skip_gram.cc"
#include <hwy/foreach_target.h>

#include "engine/kernels/lanes-inl.h"

// After the other Highway headers.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

using portable::kAdagradFloor;
using portable::kMomentum;

constexpr size_t kWideVectors = 8;
constexpr size_t kTilePairs = 4;

HWY_INLINE Vector At(const float* values, size_t vector = 0) {
  return hn::LoadU(kFloats, values + (vector * kLanes));
}

HWY_INLINE void Put(Vector value, float* values, size_t vector = 0) {
  hn::StoreU(value, kFloats, values + (vector * kLanes));
}

void StepOneRow(const TableShape& shape, float lr, const float* descent, float* row) {
  const size_t width = shape.width();
  float* const state = row + width;
  if (shape.optimiser == Optimiser::kMomentum) {
    for (size_t c = 0; c < width; c += kLanes) {
      Put(hn::MulAdd(hn::Set(kFloats, kMomentum), At(state + c),
                     hn::Mul(hn::Set(kFloats, 1 - kMomentum), At(descent + c))),
          state + c);
    }
    descent = state;
  } else if (shape.optimiser == Optimiser::kAdagrad) {
    Vector squares = hn::Zero(kFloats);
    for (size_t c = 0; c < width; c += kLanes)
      squares = hn::MulAdd(At(descent + c), At(descent + c), squares);
    const float sum = *state + (hn::ReduceSum(kFloats, squares) / static_cast<float>(shape.dim));
    *state = sum;
    lr /= std::sqrt(sum) + kAdagradFloor;
  }
  for (size_t c = 0; c < width; c += kLanes)
    Put(hn::MulAdd(hn::Set(kFloats, lr), At(descent + c), At(row + c)), row + c);
}

// Lane i of the result is the sum of the lanes of vector i, for kLanes vectors.
template <size_t kCount = kLanes>
HWY_INLINE Vector SumEach(const float* vectors) {
  if constexpr (kCount == 1) {
    return At(vectors);
  } else {
    const Vector low = SumEach<kCount / 2>(vectors);
    const Vector high = SumEach<kCount / 2>(vectors + (kCount / 2 * kLanes));
    return hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
  }
}

// The rows of one group. A short group repeats its last pair.
struct Group {
  void Find(const SkipGramJob& job, std::span<const Pair> pairs, const Slot* shared) {
    const size_t stride = job.shape.stride();
    const auto row = [&](Slot slot) {
      return job.arrays[slot / kSecondArray] + ((slot % kSecondArray) * stride);
    };
    size = std::min(pairs.size(), kGroupPairs);
    for (size_t i = 0; i < kGroupPairs; ++i) {
      const Pair pair = pairs[std::min(i, size - 1)];
      centres[i] = row(centre_slots[i] = pair.centre);
      contexts[i] = row(context_slots[i] = pair.context);
    }
    negative_slots = shared;
    for (size_t k = 0; k < job.negatives; ++k) negatives[k] = row(shared[k]);
  }

  size_t size;
  Slot centre_slots[kGroupPairs];
  Slot context_slots[kGroupPairs];
  const Slot* negative_slots;
  float* centres[kGroupPairs];
  float* contexts[kGroupPairs];
  float* negatives[kMaxPairNegatives];
};

// Term 0 of a pair is its context, and term k its k-th negative. With kPlain, which is SGD, the
// slopes include the learning rate and are added to the rows as they are computed.
template <bool kPlain>
class Stepper {
 public:
  Stepper(const SkipGramJob& job, float* scratch)
      : job_(job),
        width_(job.shape.width()),
        row_bytes_(job.shape.row_bytes()),
        negatives_(job.negatives),
        descents_(scratch),
        slopes_(descents_ + ((negatives_ + 2) * width_)),
        partials_(slopes_ + ((negatives_ + 1) * kGroupPairs)) {}

  // The rows of `next` are fetched a few at a time meanwhile.
  float Step(const Group& group, const Group& next) const {
    Multiply(group, next);
    const float loss = FindSlopes(group);
    for (size_t k = 0; k < negatives_; ++k) {
      Prefetch(next.negatives[k], row_bytes_);
      ForColumns([&](size_t column, auto vectors)
                     HWY_ATTR { SumCentres<vectors()>(group, k, column); });
    }
    for (size_t i = 0; i < group.size; ++i) {
      Prefetch(next.contexts[i], row_bytes_);
      ForColumns([&](size_t column, auto vectors)
                     HWY_ATTR { UpdatePair<vectors()>(group, i, column); });
      if constexpr (!kPlain) {
        StepOneRow(job_.shape, job_.lr, Descent(negatives_), group.centres[i]);
        StepOneRow(job_.shape, job_.lr, Descent(negatives_ + 1), group.contexts[i]);
      }
    }
    for (size_t k = 0; k < negatives_; ++k)
      StepOneRow(job_.shape, kPlain ? 1 : job_.lr, Descent(k), group.negatives[k]);
    return loss;
  }

 private:
  float* Descent(size_t index) const { return descents_ + (index * width_); }
  float* Partial(size_t term, size_t pair) const {
    return partials_ + (((term * kGroupPairs) + pair) * kLanes);
  }
  Vector Slope(size_t term, size_t pair) const {
    return hn::Set(kFloats, slopes_[(term * kGroupPairs) + pair]);
  }

  template <typename Body>
  HWY_INLINE void ForColumns(const Body& body) const {
    size_t column = 0;
    const auto take = [&](auto vectors) HWY_ATTR {
      for (; column + (vectors() * kLanes) <= width_; column += vectors() * kLanes)
        body(column, vectors);
    };
    take(std::integral_constant<size_t, kWideVectors>());
    take(std::integral_constant<size_t, kWideVectors / 2>());
    take(std::integral_constant<size_t, 1>());
  }

  // The products of kTilePairs centres with kTerms terms, not yet summed over the lanes.
  template <size_t kTerms, bool kWithContext>
  HWY_INLINE void MultiplyTile(const Group& group, size_t pair, size_t term) const {
    Vector sums[kTerms][kTilePairs];
    for (auto& row : sums) {
      for (Vector& sum : row) sum = hn::Zero(kFloats);
    }
    for (size_t c = 0; c < width_; c += kLanes) {
      for (size_t i = 0; i < kTilePairs; ++i) {
        const Vector centre = At(group.centres[pair + i] + c);
        for (size_t t = 0; t < kTerms; ++t) {
          const float* other =
              kWithContext && t == 0 ? group.contexts[pair + i] : group.negatives[term + t - 1];
          sums[t][i] = hn::MulAdd(centre, At(other + c), sums[t][i]);
        }
      }
    }
    for (size_t t = 0; t < kTerms; ++t) {
      for (size_t i = 0; i < kTilePairs; ++i) Put(sums[t][i], Partial(term + t, pair + i));
    }
  }

  void Multiply(const Group& group, const Group& next) const {
    for (size_t pair = 0; pair < kGroupPairs; pair += kTilePairs) {
      for (size_t i = 0; i < kTilePairs; ++i) Prefetch(next.centres[pair + i], row_bytes_);
      size_t term = negatives_ >= 2 ? 3 : 1;
      term == 3 ? MultiplyTile<3, true>(group, pair, 0) : MultiplyTile<1, true>(group, pair, 0);
      for (; term + 2 <= negatives_; term += 3) MultiplyTile<3, false>(group, pair, term);
      for (; term <= negatives_; ++term) MultiplyTile<1, false>(group, pair, term);
    }
  }

  // With x the score, negated for the context, a term's loss is max(x, 0) + log(1 + exp(-|x|)). A
  // pair takes one logarithm, of the product.
  float FindSlopes(const Group& group) const {
    const Vector one = hn::Set(kFloats, 1);
    const Vector rate = hn::Set(kFloats, kPlain ? job_.lr : 1);
    Vector loss = hn::Zero(kFloats);
    for (size_t pair = 0; pair < group.size; pair += kLanes) {
      const auto centres = hn::LoadU(kWords, group.centre_slots + pair);
      const auto contexts = hn::LoadU(kWords, group.context_slots + pair);
      Vector product = one;
      for (size_t term = 0; term <= negatives_; ++term) {
        auto counts = hn::FirstN(kFloats, group.size - pair);
        Vector x = SumEach(Partial(term, pair));
        if (term == 0) {
          x = hn::Neg(x);
        } else {
          const auto slot = hn::Set(kWords, group.negative_slots[term - 1]);
          const auto own = hn::Or(hn::Eq(slot, centres), hn::Eq(slot, contexts));
          counts = hn::AndNot(hn::RebindMask(kFloats, own), counts);
        }
        const Vector size = hn::Abs(x);
        const Vector tail = hn::Exp(kFloats, hn::Neg(hn::Min(size, hn::Set(kFloats, 30))));
        const Vector sigmoid = hn::Div(hn::IfNegativeThenElse(x, tail, one), hn::Add(one, tail));
        Put(hn::IfThenElseZero(counts, hn::Mul(term == 0 ? rate : hn::Neg(rate), sigmoid)),
            slopes_ + (term * kGroupPairs) + pair);
        product = hn::MulAdd(product, hn::IfThenElseZero(counts, tail), product);
        // Unlike Max, this passes a NaN on.
        loss =
            hn::MulAdd(hn::Set(kFloats, 0.5F), hn::IfThenElseZero(counts, hn::Add(x, size)), loss);
      }
      loss = hn::Add(loss, hn::Log(kFloats, product));
    }
    return hn::ReduceSum(kFloats, loss);
  }

  template <size_t kVectors>
  HWY_INLINE void SumCentres(const Group& group, size_t negative, size_t column) const {
    Vector sums[kVectors];
    for (Vector& sum : sums) sum = hn::Zero(kFloats);
    for (size_t i = 0; i < group.size; ++i) {
      const Vector slope = Slope(negative + 1, i);
      for (size_t v = 0; v < kVectors; ++v)
        sums[v] = hn::MulAdd(slope, At(group.centres[i] + column, v), sums[v]);
    }
    for (size_t v = 0; v < kVectors; ++v) Put(sums[v], Descent(negative) + column, v);
  }

  template <size_t kVectors>
  HWY_INLINE void UpdatePair(const Group& group, size_t pair, size_t column) const {
    float* const centre = group.centres[pair] + column;
    float* const context = group.contexts[pair] + column;
    const Vector attraction = Slope(0, pair);
    Vector sums[kVectors];
    for (size_t v = 0; v < kVectors; ++v) {
      const Vector own = At(centre, v);
      const Vector other = At(context, v);
      if constexpr (kPlain) {
        sums[v] = hn::MulAdd(attraction, other, own);
        Put(hn::MulAdd(attraction, own, other), context, v);
      } else {
        sums[v] = hn::Mul(attraction, other);
        Put(hn::Mul(attraction, own), Descent(negatives_ + 1) + column, v);
      }
    }
    for (size_t k = 0; k < negatives_; ++k) {
      const Vector slope = Slope(k + 1, pair);
      for (size_t v = 0; v < kVectors; ++v)
        sums[v] = hn::MulAdd(slope, At(group.negatives[k] + column, v), sums[v]);
    }
    for (size_t v = 0; v < kVectors; ++v)
      Put(sums[v], kPlain ? centre : Descent(negatives_) + column, v);
  }

  const SkipGramJob& job_;
  size_t width_;
  size_t row_bytes_;
  size_t negatives_;
  // The negated gradient of each negative, and then of one centre and one context.
  float* descents_;
  float* slopes_;
  float* partials_;
};

template <bool kPlain>
double TrainGroups(const SkipGramJob& job, std::span<const Pair> pairs, const Slot* negatives,
                   float* scratch) {
  const Stepper<kPlain> stepper(job, scratch);
  const size_t count = CeilDiv(pairs.size(), kGroupPairs);
  Group groups[2];
  const auto find = [&](size_t index) {
    const size_t group = std::min(index, count - 1);
    groups[index % 2].Find(job, pairs.subspan(group * kGroupPairs),
                           negatives + (group * job.negatives));
  };
  double loss = 0;
  find(0);
  for (size_t index = 0; index < count; ++index) {
    find(index + 1);
    loss += stepper.Step(groups[index % 2], groups[(index + 1) % 2]);
  }
  return loss;
}

double TrainAllPairs(const SkipGramJob& job, std::span<const Pair> pairs, const Slot* negatives,
                     float* scratch) {
  return job.shape.optimiser == Optimiser::kSgd
             ? TrainGroups<true>(job, pairs, negatives, scratch)
             : TrainGroups<false>(job, pairs, negatives, scratch);
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(TrainAllPairs);
HWY_EXPORT(StepOneRow);

double TrainPairs(const SkipGramJob& job, std::span<const Pair> pairs, const Slot* negatives,
                  float* scratch) {
  return pairs.empty() ? 0 : HWY_DYNAMIC_DISPATCH(TrainAllPairs)(job, pairs, negatives, scratch);
}

void StepRow(const TableShape& shape, float lr, const float* descent, float* row) {
  HWY_DYNAMIC_DISPATCH(StepOneRow)(shape, lr, descent, row);
}

}  // namespace sluice
#endif
