// One epoch of training ModelKind::kHistory, through the training links in order of time.
//
// The loss is a link's cross-entropy among all the nodes that have been seen by its time. The
// source's partners are counted exactly, since they hold most of the sum, and a uniform draw stands
// for the other nodes. The slopes follow Adam. A vector follows Adagrad, and only in the steps that
// touch it. No sum depends on the threads.
#pragma once

#include <vector>

#include "engine/events/activity.h"
#include "engine/events/partners.h"
#include "engine/link/candidates.h"
#include "sluice/train.h"

namespace sluice {

class EventLearner {
 public:
  // A step's links that had something to teach, and the sum of their losses.
  struct Loss {
    double links = 0;
    double sum = 0;
  };

  static uint64_t Footprint(const Resources& resources, const LinkView& view,
                            const TrainOptions& options);

  // The arguments outlive the learner. `candidates` may be null. It starts at step `first_step`.
  EventLearner(const Resources& resources, const EventLog& log, const TrainOptions& options,
               const Candidates* candidates, uint64_t first_step);

  // Takes the next step, whose random choices `key` decides. After a throw nothing has changed.
  Loss Step(RandomKey key, const Parameters& weights, OptimiserState& optimiser);

 private:
  // One of the nodes that a link is told apart from, or its own destination.
  struct Choice {
    uint32_t node;
    float value;  // First what is added to its score, and then the loss's gradient by the score.
    Positions activity;
  };

  struct Link {
    uint32_t dst;
    uint32_t arrived;  // The nodes that had been seen by its time.
    uint32_t choices;  // Its partners come first, and then the others.
    uint32_t answer;   // The choice that is `dst`.
    float loss;
  };

  bool MayAnswer(uint32_t src, uint32_t node) const;
  std::span<Choice> ChoicesOf(size_t link) const {
    return choices_.span().subspan(link * stride_, links_[link].choices);
  }
  // The source's vector of a link, and then the gradient of that.
  std::span<float> VectorsOf(size_t link) const;

  void ReadLinks();
  void DrawNegatives(RandomKey key);
  void ListChoices(size_t link);
  void StartPartnerVectors(RandomKey key, const HistoryWeights& weights) const;
  void Differentiate(size_t link, const HistoryWeights& weights, const HistoryCurves& curves,
                     HistoryCurves& gradient) const;
  void StepVectors(const HistoryWeights& weights, const HistoryWeights& squares) const;
  void StepSlopes(const Parameters& weights, OptimiserState& optimiser) const;

  const Resources& resources_;
  const EventLog& log_;
  const TrainOptions& options_;
  const Candidates* candidates_;
  size_t stride_;  // The most choices that a link has.
  EventCursor training_;
  Arrivals arrivals_;  // At the time of the step's last link.
  Activity activity_;  // At the time of the link whose choices are being listed.
  size_t count_ = 0;   // The links of this step.
  Array<EventQuery> queries_;
  Array<Link> links_;
  Array<uint32_t> negatives_;  // Places in Arrivals::order.
  size_t drawn_ = 0;
  float stands_for_ = 1;    // The nodes that each negative stands for.
  Array<bool> is_partner_;  // For each node. It is all false between calls.
  Array<Choice> choices_;
  Array<float> vectors_;
  Array<uint64_t> touches_;  // A node, and in the low half the choice that has it.
  Array<HistoryCurves> gradients_;
  PartnerFinder partners_;
};

}  // namespace sluice
