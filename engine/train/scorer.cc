#include "engine/train/scorer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "storage/format/manifest.h"
#include "storage/sort/float_order.h"

namespace sluice {
namespace {

constexpr uint64_t kSortBytes = MiB(4);
constexpr int kColumnShift = 33;  // A key is a column, above a score, above whether it is positive.

double Ratio(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

uint64_t Scorer::Footprint(uint32_t classes, Metric metric) {
  return BufferManager::Charge(classes * sizeof(Tally)) +
         (metric == Metric::kRocAuc ? kSortBytes : 0);
}

uint64_t Scorer::ScratchBytes(uint64_t rows, uint32_t classes, Metric metric) {
  return metric == Metric::kRocAuc ? SortScratchBytes(rows * classes * sizeof(uint64_t), kSortBytes)
                                   : 0;
}

Scorer::Scorer(const Resources& resources, LabelKind kind, uint32_t classes, Metric metric,
               uint64_t rows)
    : kind_(kind), tallies_(resources.memory.AllocateArray<Tally>(classes, "scores")) {
  std::ranges::fill(tallies_, Tally{});
  if (metric == Metric::kRocAuc)
    ranked_ = std::make_unique<ExternalSorter<uint64_t>>(resources, kSortBytes, rows * classes);
}

void Scorer::Rank(uint64_t column, float score, bool positive) {
  const uint64_t order = OrderedBits(score == 0 ? 0 : score);  // Both zeros tie.
  ranked_->Add((column << kColumnShift) | (order << 1) | static_cast<uint64_t>(positive));
}

void Scorer::AddClass(int32_t label, std::span<const float> logits) {
  if (label == kUnlabelled) return;
  const size_t best = std::ranges::max_element(logits) - logits.begin();
  ++known_;
  ++tallies_[label].actual;
  ++tallies_[best].predicted;
  tallies_[best].both += best == static_cast<size_t>(label) ? 1 : 0;
  if (!ranked_) return;
  // The logarithm of each probability, in a form that keeps those near 1 apart.
  double others = 0;
  for (size_t i = 0; i < logits.size(); ++i)
    others += i == best ? 0 : std::exp(double{logits[i]} - logits[best]);
  for (size_t i = 0; i < logits.size(); ++i) {
    Rank(i, static_cast<float>(logits[i] - logits[best] - std::log1p(others)),
         i == static_cast<size_t>(label));
  }
}

void Scorer::Add(const Labels& labels, std::span<const float> outputs) {
  const size_t classes = tallies_.size();
  for (size_t row = 0; row < labels.rows(); ++row) {
    const std::span<const float> values = outputs.subspan(row * classes, classes);
    if (kind_ == LabelKind::kClass) {
      AddClass(labels.ClassOf(row), values);
    } else if (kind_ == LabelKind::kMultiLabel) {
      ++known_;
      for (size_t i = 0; i < classes; ++i) {
        const bool has = labels.Has(row, i);
        tallies_[i].actual += has ? 1 : 0;
        tallies_[i].predicted += values[i] > 0 ? 1 : 0;
        tallies_[i].both += has && values[i] > 0 ? 1 : 0;
        if (ranked_) Rank(i, values[i], has);
      }
    } else {
      for (size_t i = 0; i < classes; ++i) {
        if (std::isnan(labels.RealsOf(row)[i])) continue;
        ++known_;
        squared_error_ += std::pow(double{values[i]} - labels.RealsOf(row)[i], 2);
      }
    }
  }
}

// The share of (negative, positive) pairs that are in the right order, a tie counting half.
std::optional<double> Scorer::RocAuc() {
  double total = 0;
  uint64_t columns = 0;
  double pairs = 0;
  std::array<double, 2> below{};  // Negatives and positives.
  std::array<double, 2> tied{};
  uint64_t last = 0;
  const auto reach = [&](uint64_t key) {
    if (key >> 1 == last >> 1) return;
    pairs += tied[1] * (below[0] + (tied[0] / 2));
    below = {below[0] + tied[0], below[1] + tied[1]};
    tied = {};
    if (key >> kColumnShift == last >> kColumnShift) return;
    if (below[0] > 0 && below[1] > 0) {
      total += pairs / (below[0] * below[1]);
      ++columns;
    }
    pairs = 0;
    below = {};
  };
  ranked_->Finish([&](std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) {
      reach(key);
      ++tied[(last = key) & 1];
    }
  });
  reach(UINT64_MAX);
  return columns == 0 ? std::nullopt : std::optional(total / static_cast<double>(columns));
}

Scores Scorer::Finish() {
  Scores scores;
  if (known_ == 0) return scores;
  const auto set = [&](Metric metric, double value) { scores.emplace(Name(metric), value); };
  if (kind_ == LabelKind::kReal) {
    set(Metric::kRmse, std::sqrt(squared_error_ / static_cast<double>(known_)));
    return scores;
  }
  Tally all;
  double f1_sum = 0;
  uint64_t counted = 0;
  for (const Tally& tally : tallies_) {
    all = {all.actual + tally.actual, all.predicted + tally.predicted, all.both + tally.both};
    f1_sum += Ratio(2 * tally.both, tally.actual + tally.predicted);
    counted += kind_ == LabelKind::kMultiLabel || tally.actual + tally.predicted > 0 ? 1 : 0;
  }
  if (kind_ == LabelKind::kClass) set(Metric::kAccuracy, Ratio(all.both, known_));
  set(Metric::kMicroF1, Ratio(2 * all.both, all.actual + all.predicted));
  set(Metric::kMacroF1, f1_sum / static_cast<double>(counted));
  if (const std::optional<double> auc = ranked_ ? RocAuc() : std::nullopt)
    set(Metric::kRocAuc, *auc);
  return scores;
}

}  // namespace sluice
