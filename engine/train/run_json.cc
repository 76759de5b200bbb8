#include "engine/train/run_json.h"

#include <algorithm>

namespace sluice {
namespace {

using ByLabel = std::map<std::string, double>;

Json OrNull(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

std::optional<double> OptionalNumber(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<double>());
}

// The options that decide the weights after any given step. Each key is its flag's name.
Json RecipeOf(const TrainOptions& options) {
  const auto& listed = options.class_weights.by_label;
  return {{"model", Name(options.model.kind)},
          {"fanout", options.model.fanout},
          {"hidden", options.model.hidden},
          {"dropout", options.model.dropout},
          {"heads", options.model.heads},
          {"layer_norm", options.model.layer_norm},
          {"residual", options.model.residual},
          {"ignore_edge_weights", !options.model.edge_weights},
          {"metric", Name(options.metric)},
          {"class_weights", options.class_weights.balanced
                                ? Json("balanced")
                                : Json(ByLabel(listed.begin(), listed.end()))},
          {"strategy", Name(options.strategy)},
          {"sync", Name(options.sync)},
          {"sync_every", options.sync_every},
          {"halo_limit", options.halo_limit ? Json(*options.halo_limit) : Json()},
          {"staleness", options.staleness},
          {"batch_size", options.batch_size},
          {"lr", options.lr},
          {"weight_decay", options.weight_decay},
          {"precision", Name(options.precision)},
          {"seed", options.seed}};
}

}  // namespace

Json ToJson(const RunConfig& config) {
  return {{"dataset", {{"path", config.dataset.string()}, {"digest", config.dataset_digest}}},
          {"task", "node"},
          {"feature_dim", config.feature_dim},
          {"classes", config.classes},
          {"label_kind", Name(config.label_kind)},
          {"weighted", config.weighted},
          {"recipe", RecipeOf(config.options)},
          {"epochs", config.options.epochs},
          {"patience", config.options.patience}};
}

RunConfig ParseRunConfig(const Path& path, const Json& json) {
  return ParseMembers(path, [&] {
    RunConfig config;
    config.dataset = json.at("dataset").at("path").get<std::string>();
    json.at("dataset").at("digest").get_to(config.dataset_digest);
    json.at("feature_dim").get_to(config.feature_dim);
    json.at("classes").get_to(config.classes);
    config.label_kind = ParseName(path, json.at("label_kind"), LabelKind::kReal);
    json.at("weighted").get_to(config.weighted);
    TrainOptions& options = config.options;
    json.at("epochs").get_to(options.epochs);
    json.at("patience").get_to(options.patience);
    const Json& recipe = json.at("recipe");
    options.model.kind = ParseName(path, recipe.at("model"), ModelKind::kNone);
    recipe.at("fanout").get_to(options.model.fanout);
    recipe.at("hidden").get_to(options.model.hidden);
    recipe.at("dropout").get_to(options.model.dropout);
    recipe.at("heads").get_to(options.model.heads);
    recipe.at("layer_norm").get_to(options.model.layer_norm);
    recipe.at("residual").get_to(options.model.residual);
    options.model.edge_weights = !recipe.at("ignore_edge_weights").get<bool>();
    options.metric = ParseName(path, recipe.at("metric"), Metric::kRmse);
    options.class_weights.balanced = recipe.at("class_weights").is_string();
    if (!options.class_weights.balanced) {
      const auto listed = recipe.at("class_weights").get<ByLabel>();
      options.class_weights.by_label.assign(listed.begin(), listed.end());
    }
    options.strategy = ParseName(path, recipe.at("strategy"), Strategy::kPushPull);
    options.staleness = recipe.value("staleness", 0U);
    options.sync = ParseName(path, recipe.at("sync"), Sync::kSequential);
    recipe.at("sync_every").get_to(options.sync_every);
    if (const Json& limit = recipe.at("halo_limit"); !limit.is_null())
      options.halo_limit = limit.get<uint64_t>();
    recipe.at("batch_size").get_to(options.batch_size);
    recipe.at("lr").get_to(options.lr);
    recipe.at("weight_decay").get_to(options.weight_decay);
    options.precision = ParseName(path, recipe.at("precision"), Precision::kBf16);
    recipe.at("seed").get_to(options.seed);
    CheckOptions(options);
    return config;
  });
}

Json ToJson(const EpochReport& epoch, size_t index) {
  return {{"epoch", index + 1},
          {"seconds", epoch.seconds},
          {"loss", epoch.loss},
          {"valid", OrNull(epoch.valid)}};
}

Json ToJson(const RunProgress& progress) {
  const PartialEpoch& partial = progress.partial;
  Json epochs = Json::array();
  for (const EpochReport& epoch : progress.epochs) epochs.push_back(ToJson(epoch, epochs.size()));
  return {{"epochs", std::move(epochs)},
          {"partial",
           {{"batches", partial.batches},
            {"parts", partial.parts},
            {"weight", partial.weight},
            {"loss_sum", partial.loss_sum},
            {"seconds", partial.seconds}}},
          {"best_epoch", progress.best_epoch},
          {"finished", progress.finished},
          {"test", progress.test}};
}

RunProgress ParseRunProgress(const Path& path, const Json& json) {
  return ParseMembers(path, [&] {
    RunProgress progress;
    for (const Json& epoch : json.at("epochs")) {
      progress.epochs.push_back({.seconds = epoch.at("seconds").get<double>(),
                                 .loss = epoch.at("loss").get<double>(),
                                 .valid = OptionalNumber(epoch.at("valid"))});
    }
    const Json& partial = json.at("partial");
    partial.at("batches").get_to(progress.partial.batches);
    partial.at("parts").get_to(progress.partial.parts);
    partial.at("weight").get_to(progress.partial.weight);
    partial.at("loss_sum").get_to(progress.partial.loss_sum);
    partial.at("seconds").get_to(progress.partial.seconds);
    json.at("best_epoch").get_to(progress.best_epoch);
    json.at("finished").get_to(progress.finished);
    json.at("test").get_to(progress.test);
    return progress;
  });
}

void CheckSameRun(const RunConfig& saved, const RunConfig& wanted) {
  const std::string run = wanted.options.out.string();
  if (saved.dataset_digest != wanted.dataset_digest) {
    Fail(ErrorKind::kUsage, "{}: was trained on other data than {} holds; start a new run", run,
         wanted.dataset.string());
  }
  const Json before = RecipeOf(saved.options);
  const Json now = RecipeOf(wanted.options);
  for (const auto& [key, value] : before.items()) {
    if (value == now.at(key)) continue;
    std::string flag = key;
    std::ranges::replace(flag, '_', '-');
    Fail(ErrorKind::kUsage,
         "{}: was started with --{} {}, not {}; drop the flag, or start a new run", run, flag,
         value.dump(), now.at(key).dump());
  }
}

}  // namespace sluice
