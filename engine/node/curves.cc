#include "engine/node/curves.h"

#include <array>
#include <numeric>

#include "storage/sort/float_order.h"

namespace sluice {
namespace {

// A key's bits are, from the top: the column, the score, and whether the row is positive.
constexpr int kColumnShift = 33;

// Walks one column's distinct scores, from the lowest up.
class CurveSweep {
 public:
  CurveSweep(double rows, double positives) : rows_(rows), positives_(positives) {}

  bool defined() const { return positives_ > 0 && positives_ < rows_; }

  void Pass(float score, double negatives, double positives) {
    const double flagged = rows_ - negatives_below_ - positives_below_;
    const double found = positives_ - positives_below_;
    pairs_ += positives * (negatives_below_ + (negatives / 2));
    precision_ += positives * found / flagged;
    if (const double f1 = 2 * found / (flagged + positives_); flagged < rows_ && f1 > best_f1_) {
      best_f1_ = f1;
      const float middle = std::midpoint(below_, score);
      threshold_ = below_ <= 0 && score > 0 ? 0 : (middle < score ? middle : below_);
    }
    negatives_below_ += negatives;
    positives_below_ += positives;
    below_ = score;
  }

  void AddTo(Curves::Areas& sums) const {
    sums.roc += pairs_ / (positives_ * (rows_ - positives_));
    sums.precision += precision_ / positives_;
    sums.positives += positives_ / rows_;
    sums.threshold = threshold_;
  }

 private:
  double rows_;
  double positives_;
  double negatives_below_ = 0;
  double positives_below_ = 0;
  float below_ = 0;  // The last score that was passed.
  double pairs_ = 0;
  double precision_ = 0;
  double best_f1_ = 0;
  float threshold_ = 0;
};

}  // namespace

uint64_t Curves::ScratchBytes(uint64_t rows, uint32_t columns) {
  return SortScratchBytes(rows * columns * sizeof(uint64_t), kFootprint);
}

Curves::Curves(const Resources& resources, uint64_t rows, uint32_t columns)
    : sorter_(resources, kFootprint, rows * columns) {}

void Curves::Add(uint32_t column, float score, bool positive) {
  const uint64_t order = OrderedBits(score == 0 ? 0 : score);  // Both zeros tie.
  sorter_.Add((uint64_t{column} << kColumnShift) | (order << 1) | static_cast<uint64_t>(positive));
}

std::optional<Curves::Areas> Curves::Finish(uint64_t rows,
                                            const std::function<uint64_t(uint32_t)>& positives) {
  Areas areas;
  double columns = 0;
  std::optional<CurveSweep> sweep;
  std::array<double, 2> tied{};  // The negatives and positives that have the last key's score.
  uint64_t last = 0;
  const auto reach = [&](uint64_t key) {
    if (!sweep || key >> 1 == last >> 1) return;
    sweep->Pass(FloatOfOrdered(static_cast<uint32_t>(last >> 1)), tied[0], tied[1]);
    tied = {};
    if (key >> kColumnShift == last >> kColumnShift) return;
    if (sweep->defined()) {
      sweep->AddTo(areas);
      ++columns;
    }
    sweep.reset();
  };
  sorter_.Finish([&](std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) {
      reach(key);
      if (!sweep) sweep.emplace(rows, positives(key >> kColumnShift));
      ++tied[(last = key) & 1];
    }
  });
  reach(UINT64_MAX);
  if (columns == 0) return std::nullopt;
  return Areas{areas.roc / columns, areas.precision / columns, areas.positives / columns,
               areas.threshold};
}

}  // namespace sluice
