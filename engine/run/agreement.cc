#include "engine/run/agreement.h"

#include "engine/run/progress_json.h"
#include "engine/run/train_run.h"

namespace sluice {

Json FromRankZero(Channel& ranks, const Json& json) {
  if (ranks.size() == 1) return json;
  const std::vector<uint8_t> packed =
      ranks.rank() == 0 ? Json::to_cbor(json) : std::vector<uint8_t>();
  return Json::from_cbor(ranks.Broadcast(std::string(packed.begin(), packed.end()), 0));
}

void AgreeOnCheckpoint(Channel& ranks, Checkpoint& checkpoint) {
  if (ranks.size() == 1) return;
  const Json first = FromRankZero(
      ranks, {{"progress", ToJson(checkpoint.progress)}, {"steps", checkpoint.optimiser.steps}});
  checkpoint.progress = ParseRunProgress(kRankZero, first.at("progress"));
  first.at("steps").get_to(checkpoint.optimiser.steps);
  for (const TensorGroup& group : GroupsOf(checkpoint)) ranks.Broadcast(group.bytes, 0);
}

void AgreeOnEvaluation(Channel& ranks, Evaluation& evaluation) {
  if (ranks.size() > 1) evaluation = ParseEvaluation(FromRankZero(ranks, ToJson(evaluation)));
}

void SumTraffic(Channel& ranks, Profile& profile) {
  profile.ranks = ranks.size();
  for (const auto counter : kTrafficCounters) {
    auto total = static_cast<double>(profile.*counter);
    ranks.Sum({&total, 1});
    profile.*counter = static_cast<uint64_t>(total);
  }
}

}  // namespace sluice
