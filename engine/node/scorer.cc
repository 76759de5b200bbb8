#include "engine/node/scorer.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "engine/nn/decision.h"
#include "engine/node/curves.h"
#include "storage/dataset/graph.h"

namespace sluice {
namespace {

double Ratio(uint64_t count, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(count) / static_cast<double>(whole);
}

// log(1 + exp(x)), without overflow.
double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

// The number of columns that are sorted for the curves: of two classes, only the rarer.
uint32_t CurveColumns(LabelKind kind, uint32_t classes, Metric metric) {
  if (kind == LabelKind::kClass && classes == 2) return 1;
  return metric == Metric::kRocAuc || metric == Metric::kPrAuc ? classes : 0;
}

// Scores classes, and several labels. Each of several labels is predicted above a probability of a
// half.
class ClassScorer final : public Scorer {
 public:
  struct Tally {
    double f1() const { return Ratio(2 * both, actual + predicted); }

    uint64_t actual = 0;
    uint64_t predicted = 0;
    uint64_t both = 0;
    uint64_t place = 0;  // The class's row and column in the confusion matrix.
  };

  ClassScorer(const Resources& resources, const Job& job)
      : job_(job),
        summary_(job.summary),
        single_(summary_.kind == LabelKind::kClass),
        tallies_(resources.memory.AllocateArray<Tally>(summary_.columns.size(), "scores")) {
    const size_t named = std::min(tallies_.size(), Breakdown::kMostConfused);
    std::ranges::fill(tallies_, Tally{.place = named});
    for (size_t i = 0; i < named; ++i) tallies_[summary_.listed[i].index].place = i;
    const size_t size = std::min(tallies_.size(), named + 1);
    if (single_) confusion_.assign(size, std::vector<uint64_t>(size));
    if (const uint32_t columns = CurveColumns(summary_.kind, tallies_.size(), job.metric))
      curves_.emplace(resources, job.rows, columns);
  }

  void Add(const Labels& labels, size_t row, std::span<const float> outputs) override {
    if (single_) {
      if (labels.ClassOf(row) != kUnlabelled) AddClass(labels.ClassOf(row), outputs);
      return;
    }
    ++rows_;
    for (uint32_t i = 0; i < outputs.size(); ++i) {
      const bool has = labels.Has(row, i);
      tallies_[i].actual += has ? 1 : 0;
      tallies_[i].predicted += outputs[i] > 0 ? 1 : 0;
      tallies_[i].both += has && outputs[i] > 0 ? 1 : 0;
      loss_ += has ? WeightOf(i) * Softplus(-outputs[i]) : Softplus(outputs[i]);
      ++weight_;
      if (curves_) curves_->Add(i, outputs[i], has);
    }
  }

  Evaluation Finish() override {
    if (rows_ == 0) return {};
    Evaluation result{.scores = ScoresOf([&](uint32_t i) { return tallies_[i]; }),
                      .trivial = ScoresOf([&](uint32_t i) { return TrivialTally(i); }),
                      .breakdown = ByLabel()};
    if (weight_ > 0) result.loss = loss_ / weight_;
    AddAreas(result);
    return result;
  }

 private:
  double WeightOf(uint32_t label) const {
    const std::vector<float>& weights = job_.objective.class_weights;
    return weights.empty() ? 1 : weights[label];
  }

  void AddClass(uint32_t label, std::span<const float> logits) {
    const uint32_t rarer = summary_.rarer().index;
    const uint32_t best = std::ranges::max_element(logits) - logits.begin();
    const uint32_t chosen = job_.margin == 0 ? best : ChooseOfTwo(logits, rarer, job_.margin);
    ++rows_;
    ++tallies_[label].actual;
    ++tallies_[chosen].predicted;
    tallies_[chosen].both += chosen == label ? 1 : 0;
    ++confusion_[tallies_[label].place][tallies_[chosen].place];
    // The logarithm of each probability, in a form that keeps those near 1 apart.
    double others = 0;
    for (size_t i = 0; i < logits.size(); ++i)
      others += i == best ? 0 : std::exp(double{logits[i]} - logits[best]);
    const double rest = std::log1p(others);
    const auto log_probability = [&](uint32_t i) { return logits[i] - logits[best] - rest; };
    loss_ -= WeightOf(label) * log_probability(label);
    weight_ += WeightOf(label);
    if (!curves_) return;
    if (summary_.two_classes()) {
      curves_->Add(0, LeadOf(logits, rarer), label == rarer);
      return;
    }
    for (uint32_t i = 0; i < logits.size(); ++i)
      curves_->Add(i, static_cast<float>(log_probability(i)), i == label);
  }

  // The tally of the trivial answer, which gives every node the commonest class, or each label that
  // most training nodes have.
  Tally TrivialTally(uint32_t label) const {
    const uint64_t actual = tallies_[label].actual;
    const bool given = single_ ? label == summary_.listed.front().index
                               : 2 * summary_.columns[label].nodes > summary_.nodes;
    return given ? Tally{actual, rows_, actual} : Tally{actual};
  }

  template <typename TallyOf>
  Scores ScoresOf(const TallyOf& tally_of) const {
    Tally all;
    double f1_sum = 0;
    uint64_t counted = 0;
    for (uint32_t i = 0; i < tallies_.size(); ++i) {
      const Tally tally = tally_of(i);
      all = {all.actual + tally.actual, all.predicted + tally.predicted, all.both + tally.both};
      f1_sum += tally.f1();
      counted += !single_ || tally.actual + tally.predicted > 0 ? 1 : 0;
    }
    Scores scores;
    if (single_) scores.emplace(Name(Metric::kAccuracy), Ratio(all.both, rows_));
    scores.emplace(Name(Metric::kMicroF1), all.f1());
    scores.emplace(Name(Metric::kMacroF1), f1_sum / static_cast<double>(counted));
    return scores;
  }

  void AddAreas(Evaluation& result) {
    if (!curves_) return;
    const bool two = summary_.two_classes();
    const std::optional<Curves::Areas> areas = curves_->Finish(
        rows_, [&](uint32_t i) { return tallies_[two ? summary_.rarer().index : i].actual; });
    if (!areas) return;
    result.scores.emplace(Name(Metric::kRocAuc), areas->roc);
    result.trivial.emplace(Name(Metric::kRocAuc), 0.5);
    if (!two && job_.metric != Metric::kPrAuc) return;
    result.scores.emplace(Name(Metric::kPrAuc), areas->precision);
    result.trivial.emplace(Name(Metric::kPrAuc), areas->positives);
    if (two) result.best_margin = areas->threshold;
  }

  Breakdown ByLabel() const {
    Breakdown breakdown{
        .other_labels = static_cast<uint32_t>(tallies_.size() - summary_.listed.size()),
        .confusion = confusion_};
    for (const Tally& tally : tallies_)
      breakdown.never_predicted += tally.actual > 0 && tally.predicted == 0 ? 1 : 0;
    for (const auto& [index, name] : summary_.listed) {
      const Tally& tally = tallies_[index];
      breakdown.labels.push_back({name,
                                  tally.actual,
                                  tally.predicted,
                                  {{"precision", Ratio(tally.both, tally.predicted)},
                                   {"recall", Ratio(tally.both, tally.actual)},
                                   {"f1", tally.f1()}}});
    }
    return breakdown;
  }

  Job job_;
  const LabelSummary& summary_;
  bool single_;
  Array<Tally> tallies_;
  std::vector<std::vector<uint64_t>> confusion_;
  std::optional<Curves> curves_;
  uint64_t rows_ = 0;
  double loss_ = 0;
  double weight_ = 0;
};

class RealScorer final : public Scorer {
 public:
  struct Errors {
    void Add(double error) { *this += {1, error * error, std::abs(error)}; }
    void operator+=(const Errors& more) {
      values += more.values;
      squared += more.squared;
      absolute += more.absolute;
    }
    double rmse() const { return std::sqrt(squared / static_cast<double>(values)); }
    Scores scores() const {
      return {{std::string(Name(Metric::kRmse)), rmse()},
              {std::string(Name(Metric::kMae)), absolute / static_cast<double>(values)}};
    }

    uint64_t values = 0;
    double squared = 0;
    double absolute = 0;
  };

  struct Column {
    Errors model;
    Errors mean;
  };

  RealScorer(const Resources& resources, const Job& job)
      : job_(job),
        columns_(resources.memory.AllocateArray<Column>(job.summary.columns.size(), "scores")) {
    std::ranges::fill(columns_, Column{});
  }

  void Add(const Labels& labels, size_t row, std::span<const float> outputs) override {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const double value = labels.RealsOf(row)[i];
      if (std::isnan(value)) continue;
      columns_[i].model.Add(outputs[i] - value);
      columns_[i].mean.Add(job_.summary.columns[i].mean - value);
    }
  }

  Evaluation Finish() override {
    const LabelScale& scale = job_.objective.scale;
    Column all;
    double loss = 0;
    for (size_t i = 0; i < columns_.size(); ++i) {
      all.model += columns_[i].model;
      all.mean += columns_[i].mean;
      const Errors& errors = columns_[i].model;
      const double unit = scale.empty() ? 1 : scale[i].unit;
      loss += job_.objective.absolute ? errors.absolute / unit : errors.squared / (unit * unit);
    }
    if (all.model.values == 0) return {};
    Evaluation result{.scores = all.model.scores(),
                      .trivial = all.mean.scores(),
                      .loss = loss / static_cast<double>(all.model.values)};
    result.breakdown.other_labels = columns_.size() - job_.summary.listed.size();
    for (const auto& [index, name] : job_.summary.listed) {
      const auto& [model, mean] = columns_[index];
      LabelScores& column = result.breakdown.labels.emplace_back(LabelScores{name, model.values});
      if (model.values == 0) continue;
      column.scores = model.scores();
      column.scores["trivial-rmse"] = mean.rmse();
    }
    return result;
  }

 private:
  Job job_;
  Array<Column> columns_;
};

}  // namespace

uint64_t Scorer::Footprint(LabelKind kind, uint32_t classes, Metric metric) {
  if (kind == LabelKind::kReal) return ChargeFor<RealScorer::Column>(classes);
  return ChargeFor<ClassScorer::Tally>(classes) +
         (CurveColumns(kind, classes, metric) > 0 ? Curves::kFootprint : 0);
}

uint64_t Scorer::ScratchBytes(LabelKind kind, uint32_t classes, Metric metric, uint64_t rows) {
  return Curves::ScratchBytes(rows, CurveColumns(kind, classes, metric));
}

std::unique_ptr<Scorer> Scorer::Create(const Resources& resources, const Job& job) {
  if (job.summary.kind == LabelKind::kReal) return std::make_unique<RealScorer>(resources, job);
  return std::make_unique<ClassScorer>(resources, job);
}

}  // namespace sluice
