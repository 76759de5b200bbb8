#include "engine/run/agreement.h"

#include "engine/run/run_folder.h"
#include "engine/run/run_json.h"

namespace sluice {
namespace {

constexpr std::string_view kSource = "rank 0";

}  // namespace

Json FromRankZero(Channel& ranks, const Json& json) {
  if (ranks.size() == 1) return json;
  const std::vector<uint8_t> packed =
      ranks.rank() == 0 ? Json::to_cbor(json) : std::vector<uint8_t>();
  return Json::from_cbor(ranks.Broadcast(std::string(packed.begin(), packed.end()), 0));
}

void CheckSameDataset(const Path& dataset, const std::string& digest, const std::string& theirs) {
  if (digest == theirs) return;
  Fail(ErrorKind::kInput, "{}: is not the data set that rank 0 has; copy it again",
       dataset.string());
}

void AgreeOnConfig(Channel& ranks, RunConfig& config) {
  if (ranks.size() == 1) return;
  const TrainOptions own = config.options;
  const Json kind = {own.dry_run, own.cluster.feature_servers.empty(),
                     own.cluster.batch_servers.empty()};
  const Json first = FromRankZero(ranks, {{"config", ToJson(config)}, {"kind", kind}});
  if (ranks.rank() == 0) return;
  const RunConfig theirs = ParseRunConfig(kSource, first.at("config"));
  CheckSameDataset(config.dataset, config.dataset_digest, theirs.dataset_digest);
  if (first.at("kind") != kind) {
    Fail(ErrorKind::kUsage, "it differs from rank 0 in --dry-run or in its kind of server");
  }
  config.auto_metric = theirs.auto_metric;
  config.scales_labels = theirs.scales_labels;
  config.options = theirs.options;
  config.options.dry_run = own.dry_run;
  config.options.cluster = own.cluster;
  config.options.table = own.table;
  config.options.read_plan = own.read_plan;
  config.options.link.read = own.link.read;
  CheckOptions(config.options);
}

void AgreeOnCheckpoint(Channel& ranks, Checkpoint& checkpoint) {
  if (ranks.size() == 1) return;
  const Json first = FromRankZero(
      ranks, {{"progress", ToJson(checkpoint.progress)}, {"steps", checkpoint.optimiser.steps}});
  checkpoint.progress = ParseRunProgress(kSource, first.at("progress"));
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
