// When training ends. It depends on the options, the size of an epoch and the epochs' figures, and
// never on a budget or a clock, so a resumed run ends where an unbroken one does.
#pragma once

#include <cstdint>
#include <optional>

#include "sluice/train.h"

namespace sluice {

class StoppingRule {
 public:
  static constexpr uint32_t kMostOpenEpochs = 1000;  // When no number of epochs is given.

  // `steps` is how many times an epoch updates the model, one after another.
  StoppingRule(const TrainOptions& options, Metric metric, uint64_t steps);

  uint32_t most_epochs() const { return most_epochs_; }

  // Takes each epoch in turn.
  void Observe(const EpochReport& epoch);
  // Whether the epochs so far have stopped improving. `best_epoch` counts from 1.
  bool Stalled(uint32_t best_epoch) const;
  // Whether `epoch` has a better model than `best`, which came before it.
  bool Beats(const EpochReport& epoch, const EpochReport& best) const;

 private:
  // Follows a figure for which more is better.
  class Trend {
   public:
    // Returns whether `value` is clearly above the last value that was.
    bool Rises(double value);

   private:
    std::optional<double> mark_;
    double size_ = 0;  // The magnitude of the first value.
  };

  bool open_;            // No number of epochs was given.
  bool given_patience_;  // The user gave a patience, which counts from the best epoch.
  double sign_;          // 1 if a higher score is better, and otherwise -1.
  uint32_t most_epochs_;
  uint32_t patience_;
  Trend score_;
  Trend loss_;
  bool validates_ = false;
  uint32_t epochs_ = 0;
  uint32_t last_gain_ = 0;  // The last epoch at which a trend rose.
};

}  // namespace sluice
