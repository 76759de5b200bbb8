#include "engine/run/progress_json.h"

namespace sluice {
namespace {

std::optional<double> OptionalNumber(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<double>());
}

Json BreakdownJson(const Breakdown& breakdown) {
  Json labels = Json::array();
  for (const auto& [label, nodes, predicted, scores] : breakdown.labels) {
    labels.push_back(
        {{"label", label}, {"nodes", nodes}, {"predicted", predicted}, {"scores", scores}});
  }
  return {{"validation", breakdown.split == Split::kValid},
          {"labels", std::move(labels)},
          {"other_labels", breakdown.other_labels},
          {"never_predicted", breakdown.never_predicted},
          {"confusion", breakdown.confusion}};
}

Breakdown ParseBreakdown(const Json& json) {
  Breakdown breakdown{.split = json.at("validation").get<bool>() ? Split::kValid : Split::kTest,
                      .other_labels = json.at("other_labels"),
                      .never_predicted = json.at("never_predicted")};
  json.at("confusion").get_to(breakdown.confusion);
  for (const Json& one : json.at("labels")) {
    breakdown.labels.push_back(
        {one.at("label"), one.at("nodes"), one.at("predicted"), one.at("scores").get<Scores>()});
  }
  return breakdown;
}

}  // namespace

Json MetricsOf(const EpochReport& epoch, size_t index) {
  return {{"epoch", index + 1},
          {"seconds", epoch.seconds},
          {"loss", epoch.loss},
          {"valid", JsonOf(epoch.valid)}};
}

Json ToJson(const EpochReport& epoch, size_t index) {
  Json json = MetricsOf(epoch, index);
  if (epoch.valid_loss) json["valid_loss"] = *epoch.valid_loss;
  return json;
}

EpochReport ParseEpoch(const Json& json) {
  return {.seconds = json.at("seconds").get<double>(),
          .loss = json.at("loss").get<double>(),
          .valid = OptionalNumber(json.at("valid")),
          .valid_loss = OptionalNumber(json.value("valid_loss", Json()))};
}

Json ToJson(const Evaluation& evaluation) {
  return {{"scores", evaluation.scores},
          {"trivial", evaluation.trivial},
          {"loss", JsonOf(evaluation.loss)},
          {"best_margin", evaluation.best_margin},
          {"breakdown", BreakdownJson(evaluation.breakdown)}};
}

Evaluation ParseEvaluation(const Json& json) {
  return {json.at("scores").get<Scores>(), json.at("trivial").get<Scores>(),
          OptionalNumber(json.at("loss")), json.at("best_margin"),
          ParseBreakdown(json.at("breakdown"))};
}

Json ToJson(const RunProgress& progress, size_t first_epoch) {
  const PartialEpoch& partial = progress.partial;
  Json epochs = Json::array();
  for (size_t i = first_epoch; i < progress.epochs.size(); ++i)
    epochs.push_back(ToJson(progress.epochs[i], i));
  Json json = {{"epochs", std::move(epochs)},
               {"partial",
                {{"batches", partial.batches},
                 {"parts", partial.parts},
                 {"weight", partial.weight},
                 {"loss_sum", partial.loss_sum},
                 {"seconds", partial.seconds}}},
               {"best_epoch", progress.best_epoch},
               {"test", progress.test},
               {"breakdown", BreakdownJson(progress.breakdown)},
               {"stalled", progress.stalled},
               {"trivial",
                {{"name", progress.trivial.name},
                 {"valid", JsonOf(progress.trivial.valid)},
                 {"test", progress.trivial.test_scores}}},
               {"left_out", progress.left_out},
               {"table", progress.table.ToJson()},
               {"table_digest", progress.table_digest},
               {"warm_nodes", progress.warm_nodes}};
  progress.AddTo(json);
  return json;
}

RunProgress ParseRunProgress(const Path& path, const Json& json) {
  return ParseMembers(path, [&] {
    RunProgress progress;
    for (const Json& epoch : json.at("epochs")) progress.epochs.push_back(ParseEpoch(epoch));
    const Json& partial = json.at("partial");
    partial.at("batches").get_to(progress.partial.batches);
    partial.at("parts").get_to(progress.partial.parts);
    partial.at("weight").get_to(progress.partial.weight);
    partial.at("loss_sum").get_to(progress.partial.loss_sum);
    partial.at("seconds").get_to(progress.partial.seconds);
    json.at("best_epoch").get_to(progress.best_epoch);
    json.at("test").get_to(progress.test);
    progress.table = TableMark::Parse(json.at("table"));
    json.at("table_digest").get_to(progress.table_digest);
    json.at("warm_nodes").get_to(progress.warm_nodes);
    progress.LoadFrom(json);
    // A run of format 1 lacks the rest. Its checkpoint has the same version as a later run's.
    if (!json.contains("trivial")) return progress;
    const Json& trivial = json.at("trivial");
    progress.trivial = {trivial.at("name"), OptionalNumber(trivial.at("valid")),
                        trivial.at("test").get<Scores>()};
    progress.breakdown = ParseBreakdown(json.at("breakdown"));
    json.at("stalled").get_to(progress.stalled);
    json.at("left_out").get_to(progress.left_out);
    return progress;
  });
}

}  // namespace sluice
