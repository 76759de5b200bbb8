// DeadlineCheck and the bound are counted in steps, since an epoch may be one step or thousands. A
// gain in either the validation score or the validation loss renews patience, as in GAT (Velickovic
// et al. 2018): accuracy can sit at the commonest class's share for long while the model learns.
#include "engine/train/stopping_rule.h"

#include <algorithm>
#include <cmath>

#include "engine/run/metrics.h"
#include "storage/base/arithmetic.h"

namespace sluice {
namespace {

constexpr uint64_t kPatienceSteps = 300;
constexpr uint64_t kLeastPatience = 3;
constexpr uint64_t kMostPatience = 50;
constexpr uint64_t kBoundSteps = 30'000;
constexpr uint64_t kLeastBound = 30;
constexpr double kLeastGain = 1e-3;  // A gain, as a share of a figure's first or best value.

uint32_t EpochsFor(uint64_t wanted_steps, uint64_t steps, uint64_t least, uint64_t most) {
  return std::clamp(CeilDiv(wanted_steps, std::max<uint64_t>(steps, 1)), least, most);
}

}  // namespace

bool StoppingRule::Trend::Rises(double value) {
  if (!mark_) size_ = std::abs(value);
  if (mark_ && value <= *mark_ + (kLeastGain * std::max(size_, std::abs(*mark_)))) return false;
  mark_ = value;
  return true;
}

StoppingRule::StoppingRule(const TrainOptions& options, Metric metric, uint64_t steps)
    : open_(!options.epochs),
      given_patience_(options.patience > 0),
      sign_(LessIsBetter(metric) ? -1 : 1),
      most_epochs_(
          options.epochs.value_or(EpochsFor(kBoundSteps, steps, kLeastBound, kMostOpenEpochs))),
      patience_(given_patience_ ? options.patience
                                : EpochsFor(kPatienceSteps, steps, kLeastPatience, kMostPatience)) {
}

void StoppingRule::Observe(const EpochReport& epoch) {
  ++epochs_;
  validates_ = epoch.valid || epoch.valid_loss;
  const std::optional<double> loss = validates_ ? epoch.valid_loss : epoch.loss;
  if (epoch.valid && score_.Rises(sign_ * *epoch.valid)) last_gain_ = epochs_;
  if (loss && loss_.Rises(-*loss)) last_gain_ = epochs_;
}

bool StoppingRule::Stalled(uint32_t best_epoch) const {
  if (given_patience_ && validates_) return epochs_ >= uint64_t{best_epoch} + patience_;
  return open_ && epochs_ >= uint64_t{last_gain_} + patience_;
}

bool StoppingRule::Beats(const EpochReport& epoch, const EpochReport& best) const {
  const bool scored = epoch.valid && best.valid;
  // A tie counts as no gain where the user has said when to stop.
  if (scored && (*epoch.valid != *best.valid || !open_ || given_patience_))
    return sign_ * *epoch.valid > sign_ * *best.valid;
  return epoch.valid_loss && best.valid_loss ? *epoch.valid_loss < *best.valid_loss : !scored;
}

}  // namespace sluice
