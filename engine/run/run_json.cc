#include "engine/run/run_json.h"

#include <algorithm>

namespace sluice {
namespace {

using ByLabel = std::map<std::string, double>;

Json OrNull(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

std::optional<double> OptionalNumber(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<double>());
}

Json LayerJson(const std::optional<ExperimentalLayer>& layer) {
  if (!layer) return {};
  Json parameters = Json::array();
  for (const auto& [name, matrix, initial] : layer->parameters)
    parameters.push_back({{"name", name}, {"matrix", matrix}, {"initial", initial}});
  return {{"name", layer->name},
          {"aggregation", static_cast<int>(layer->aggregation)},
          {"parameters", parameters}};
}

std::optional<ExperimentalLayer> ParseLayer(const Json& json) {
  if (json.is_null()) return std::nullopt;
  ExperimentalLayer layer{json.at("name"), static_cast<ExperimentalLayer::Aggregation>(
                                               json.at("aggregation").get<int>())};
  for (const Json& one : json.at("parameters"))
    layer.parameters.push_back({one.at("name"), one.at("matrix"), one.at("initial")});
  return layer;
}

// The options that decide the weights after any given step. Each key is its flag's name.
Json RecipeOf(const TrainOptions& options) {
  const auto& listed = options.class_weights.by_label;
  const LinkOptions& link = options.link;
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
          {"seed", options.seed},
          {"experimental_layer", LayerJson(options.model.experimental_layer)},
          {"task", Name(options.task)},
          {"inputs", Name(options.inputs)},
          {"dim", options.learned.dim},
          {"optimiser", Name(options.learned.optimiser)},
          {"table_lr", options.learned.lr},
          {"decoder", Name(link.decoder)},
          {"negatives", link.negatives},
          {"regularise", link.regularise},
          {"edge_split", link.split_ratio},
          {"shared_negatives", link.shared_negatives},
          {"eval_links", link.eval_links},
          {"hits", link.hits},
          {"init_from", options.init_from.string()}};
}

// They may move, so long as they hold the same links.
Json FilesOf(const LinkOptions& link) {
  return {{"valid", link.valid.string()},
          {"test", link.test.string()},
          {"valid_negatives", link.valid_negatives.string()},
          {"test_negatives", link.test_negatives.string()}};
}

void ParseRows(const Path& path, const Json& json, RunConfig& config) {
  const Json& recipe = json.at("recipe");
  TrainOptions& options = config.options;
  LinkOptions& link = options.link;
  options.inputs = Inputs::kFeatures;
  if (!recipe.contains("inputs")) return;
  json.at("nodes").get_to(config.nodes);
  json.at("relations").get_to(config.relations);
  json.at("undirected").get_to(config.undirected);
  json.at("dataset").at("links_digest").get_to(config.links_digest);
  options.task = ParseName(path, json.at("task"), Task::kLink);
  options.inputs = ParseName(path, recipe.at("inputs"), Inputs::kBoth);
  recipe.at("dim").get_to(options.learned.dim);
  options.learned.optimiser = ParseName(path, recipe.at("optimiser"), Optimiser::kAdagrad);
  recipe.at("table_lr").get_to(options.learned.lr);
  link.decoder = ParseName(path, recipe.at("decoder"), Decoder::kTransE);
  recipe.at("negatives").get_to(link.negatives);
  recipe.at("regularise").get_to(link.regularise);
  recipe.at("edge_split").get_to(link.split_ratio);
  recipe.at("shared_negatives").get_to(link.shared_negatives);
  recipe.at("eval_links").get_to(link.eval_links);
  recipe.at("hits").get_to(link.hits);
  options.init_from = recipe.at("init_from").get<std::string>();
  const Json& files = json.at("link_files");
  link.valid = files.at("valid").get<std::string>();
  link.test = files.at("test").get<std::string>();
  link.valid_negatives = files.at("valid_negatives").get<std::string>();
  link.test_negatives = files.at("test_negatives").get<std::string>();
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

Json ToJson(const RunConfig& config) {
  return {{"dataset",
           {{"path", config.dataset.string()},
            {"digest", config.dataset_digest},
            {"links_digest", config.links_digest}}},
          {"task", Name(config.options.task)},
          {"nodes", config.nodes},
          {"relations", config.relations},
          {"undirected", config.undirected},
          {"link_files", FilesOf(config.options.link)},
          {"feature_dim", config.feature_dim},
          {"classes", config.classes},
          {"label_kind", Name(config.label_kind)},
          {"weighted", config.weighted},
          {"recipe", RecipeOf(config.options)},
          {"auto_metric", Name(config.auto_metric)},
          {"scales_labels", config.scales_labels},
          {"split_by", Name(config.options.link.split_by)},
          {"epochs", config.options.epochs ? Json(*config.options.epochs) : Json()},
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
    config.auto_metric = json.contains("auto_metric")
                             ? ParseName(path, json.at("auto_metric"), Metric::kMae)
                             : MetricsFor(config.label_kind).front();
    config.scales_labels = json.value("scales_labels", false);
    TrainOptions& options = config.options;
    if (!json.at("epochs").is_null()) options.epochs = json.at("epochs").get<uint32_t>();
    options.link.split_by =
        ParseName(path, json.value("split_by", Json("node-numbers")), SplitBy::kNodeNumbers);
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
    options.metric = ParseName(path, recipe.at("metric"), Metric::kMae);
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
    options.model.experimental_layer = ParseLayer(recipe.value("experimental_layer", Json()));
    ParseRows(path, json, config);
    CheckOptions(options);
    return config;
  });
}

Json ToJson(const EpochReport& epoch, size_t index) {
  Json json = {{"epoch", index + 1},
               {"seconds", epoch.seconds},
               {"loss", epoch.loss},
               {"valid", OrNull(epoch.valid)}};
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
          {"loss", OrNull(evaluation.loss)},
          {"best_margin", evaluation.best_margin},
          {"breakdown", BreakdownJson(evaluation.breakdown)}};
}

Evaluation ParseEvaluation(const Json& json) {
  return {json.at("scores").get<Scores>(), json.at("trivial").get<Scores>(),
          OptionalNumber(json.at("loss")), json.at("best_margin"),
          ParseBreakdown(json.at("breakdown"))};
}

Json BestModelNote(const RunProgress& progress) {
  Json note = {{"finished", progress.finished}, {"vectors", ToJson(progress.vectors)}};
  if (const auto& rare = progress.rare_class)
    note["rare_class"] = {{"index", rare->index}, {"label", rare->label}, {"margin", rare->margin}};
  NoteTrainedNodes(progress.trained_nodes, note);
  return note;
}

std::optional<RareClass> ParseRareClass(const Json& note) {
  if (!note.contains("rare_class")) return std::nullopt;
  const Json& json = note.at("rare_class");
  return RareClass{json.at("index") == 0 ? 0U : 1U, json.at("label"), json.at("margin")};
}

void NoteTrainedNodes(const std::optional<FileRecord>& record, Json& note) {
  if (record) note["trained_nodes"] = {{"bytes", record->bytes}, {"digest", record->digest}};
}

std::optional<FileRecord> ParseTrainedNodes(const Json& note) {
  if (!note.contains("trained_nodes")) return std::nullopt;
  return FileRecord{note.at("trained_nodes").at("bytes"), note.at("trained_nodes").at("digest")};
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
                 {"valid", OrNull(progress.trivial.valid)},
                 {"test", progress.trivial.test_scores}}},
               {"left_out", progress.left_out},
               {"table", progress.table.ToJson()},
               {"table_digest", progress.table_digest},
               {"warm_nodes", progress.warm_nodes}};
  json.update(BestModelNote(progress));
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
    json.at("finished").get_to(progress.finished);
    json.at("test").get_to(progress.test);
    if (!json.contains("table")) return progress;
    progress.table = TableMark::Parse(json.at("table"));
    json.at("table_digest").get_to(progress.table_digest);
    json.at("warm_nodes").get_to(progress.warm_nodes);
    progress.vectors = ParseRunVectors(json.at("vectors"));
    if (!json.contains("trivial")) return progress;
    const Json& trivial = json.at("trivial");
    progress.trivial = {trivial.at("name"), OptionalNumber(trivial.at("valid")),
                        trivial.at("test").get<Scores>()};
    progress.breakdown = ParseBreakdown(json.at("breakdown"));
    json.at("stalled").get_to(progress.stalled);
    json.at("left_out").get_to(progress.left_out);
    progress.rare_class = ParseRareClass(json);
    progress.trained_nodes = ParseTrainedNodes(json);
    return progress;
  });
}

void CheckSameRun(const Path& run, const Json& saved, const Json& wanted) {
  const Json& dataset = wanted.at("dataset");
  if (saved.at("dataset").at("digest") != dataset.at("digest")) {
    Fail(ErrorKind::kUsage, "{}: was trained on other data than {} holds; start a new run",
         run.string(), dataset.at("path").get<std::string>());
  }
  const Json& now = wanted.at("recipe");
  for (const auto& [key, value] : saved.at("recipe").items()) {
    if (value == now.at(key)) continue;
    std::string flag = key;
    std::ranges::replace(flag, '_', '-');
    Fail(ErrorKind::kUsage,
         "{}: was started with --{} {}, not {}; drop the flag, or start a new run", run.string(),
         flag, value.dump(), now.at(key).dump());
  }
  if (saved.at("dataset").value("links_digest", "") != dataset.value("links_digest", "")) {
    Fail(
        ErrorKind::kUsage,
        "{}: was started with other held-out links or negatives; give the same, or start a new run",
        run.string());
  }
}

void GiveLayer(const std::optional<ExperimentalLayer>& layer, RunConfig& config) {
  std::optional<ExperimentalLayer>& own = config.options.model.experimental_layer;
  if (LayerJson(layer) != LayerJson(own) || (layer && (!layer->forward || !layer->backward))) {
    Fail(ErrorKind::kUsage,
         "the model's experimental layer is {}; only a program that gives the same, with both its "
         "functions, can run it",
         LayerJson(own).dump());
  }
  own = layer;
}

void CheckEpochsLeft(const Path& run, size_t begun, uint32_t epochs) {
  if (epochs >= begun) return;
  Fail(ErrorKind::kUsage, "{}: has reached epoch {}, so --epochs cannot be {}", run.string(), begun,
       epochs);
}

}  // namespace sluice
