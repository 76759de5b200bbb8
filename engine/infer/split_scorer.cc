#include "engine/infer/split_scorer.h"

#include <algorithm>
#include <cmath>

#include "engine/node/scorer.h"
#include "engine/run/train_run.h"
#include "storage/base/fail.h"
#include "storage/format/place_cursor.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

uint64_t RequireExamples(uint64_t examples, const Path& dataset, Split split) {
  if (examples > 0) return examples;
  Fail(ErrorKind::kInput, "{}: has no {} examples to score; choose another --split",
       dataset.string(), Name(split));
}

// Of two classes, the positive one is the run's, whichever is rarer in this data set.
void OrderAsTrained(const TrainReport& trained, LabelSummary& summary) {
  const std::vector<LabelScores>& labels = trained.breakdown.labels;
  if (!summary.two_classes() || (!trained.rare_class && labels.size() != 2)) return;
  const std::string& rarer = trained.rare_class ? trained.rare_class->label : labels.back().label;
  if (summary.listed.front().name == rarer)
    std::swap(summary.listed.front(), summary.listed.back());
}

std::string NameOfTrivialAnswer(LabelKind kind) {
  if (kind == LabelKind::kReal) return "the mean";
  return kind == LabelKind::kClass ? "the commonest class" : "the commonest labels";
}

}  // namespace

SplitScorer::SplitScorer(const Resources& resources, const RunConfig& config,
                         const NamedLabels& model, const NamedLabels& stored, const Path& dataset,
                         Split split, uint64_t examples)
    : resources_(resources),
      config_(config),
      dataset_(dataset),
      split_(split),
      examples_(RequireExamples(examples, dataset, split)),
      stored_classes_(stored.names.size()),
      outputs_(model.names.size()),
      match_(model, stored, dataset) {}

uint64_t SplitScorer::Footprint() const {
  return (2 * LabelSummary::Footprint(match_.columns())) + ChargeFor<float>(match_.columns()) +
         Scorer::Footprint(config_.label_kind, match_.columns(), config_.metric()) +
         ByteStream::Footprint(kLeastStreamBuffer);
}

uint64_t SplitScorer::ScratchBytes() const {
  return Scorer::ScratchBytes(config_.label_kind, match_.columns(), config_.metric(), examples_);
}

uint64_t SplitScorer::CountLeftOut(const BlockFile* trained_on) const {
  const uint64_t count = trained_on == nullptr ? 0 : trained_on->bytes() / sizeof(uint64_t);
  const std::string run = config_.options.out.string();
  if (count == examples_) {
    Fail(ErrorKind::kInput,
         "{}: has trained on every {} example of {}, going by their ids, so none is left to score; "
         "choose another --split, or pass --other-nodes if the ids name another graph's nodes",
         run, Name(split_), dataset_.string());
  }
  if (count > 0) {
    resources_.monitor.Notice(
        fmt::format("{} of the {} {} examples are not scored: {} has trained on them", count,
                    examples_, Name(split_), run));
  }
  return count;
}

EvaluateReport SplitScorer::Score(const SampledInference& inference, const Parameters& weights,
                                  LabelSummary training, const BlockFile* trained_on) const {
  BufferManager& memory = resources_.memory;
  const Path& run = config_.options.out;
  EvaluateReport report{.metric = config_.metric_name(),
                        .left_out = CountLeftOut(trained_on),
                        .plan = inference.plan()};
  if (const std::vector<std::string>& unknown = match_.unknown_classes(); !unknown.empty()) {
    resources_.monitor.Notice(
        fmt::format("the model never predicts {} of the classes of {}, such as {}", unknown.size(),
                    dataset_.string(), Quote(unknown.front())));
  }
  match_.Widen(memory, training);
  OrderAsTrained(ReadRunInfo(resources_.fs, run).report, training);
  if (training.two_classes()) report.rare_class = ReadRunResults(resources_.fs, run).rare_class;

  const Objective objective{config_.label_kind, stored_classes_};
  const auto scorer =
      Scorer::Create(resources_, {objective, training, config_.metric(),
                                  report.rare_class ? report.rare_class->margin : 0, examples_});
  const auto reordered = memory.AllocateArray<float>(match_.columns(), "scores");
  PlaceCursor left_out(memory, trained_on);
  uint64_t place = 0;
  const auto add = [&](const Batch& batch, std::span<const float> outputs) {
    const BatchSeeds& seeds = batch.seeds;
    if (!std::ranges::all_of(outputs, [](float output) { return std::isfinite(output); })) {
      Fail(ErrorKind::kInput,
           "{}: the model's outputs for it are not finite; check that its features are on the "
           "scale of the run's",
           dataset_.string());
    }
    const Labels labels = objective.Read(seeds.labels.span());
    for (const uint32_t row : seeds.rows) {
      if (left_out.Lists(place++)) continue;
      if (objective.kind == LabelKind::kClass && labels.ClassOf(row) == kUnlabelled) continue;
      match_.Reorder(&outputs[size_t{row} * outputs_], reordered.span());
      scorer->Add(labels, row, reordered.span());
      ++report.examples;
    }
  };
  report.profile = inference.Run(weights, "evaluating", add);

  Evaluation result = scorer->Finish();
  if (result.scores.empty()) {
    Fail(ErrorKind::kInput, "{}: none of its {} examples has a label; choose another --split",
         dataset_.string(), Name(split_));
  }
  report.scores = std::move(result.scores);
  // Without training labels there is no telling what the trivial answer would be.
  if (training.nodes > 0) {
    report.trivial = {.name = NameOfTrivialAnswer(objective.kind),
                      .test_scores = std::move(result.trivial)};
  }
  report.breakdown = std::move(result.breakdown);
  report.breakdown.split = split_;
  return report;
}

}  // namespace sluice
