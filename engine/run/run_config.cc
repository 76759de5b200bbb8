#include "engine/run/run_config.h"

#include <cmath>

#include "engine/run/link_options.h"
#include "engine/sample/reverses.h"

namespace sluice {
namespace {

Json TargetJson(const TargetTask& target) {
  const TaskInfo& info = target.info;
  const TimeStyle& style = target.time_style;
  return {
      {"type", info.type},
      {"pairs_of", info.pairs_of},
      {"timed", info.timed},
      {"examples", {info.train, info.valid, info.test}},
      {"time_style", {{"unit", style.unit}, {"format", style.format}, {"numbers", style.numbers}}}};
}

// `config` has the members that a run of one type has too.
TargetTask ParseTarget(const Json& json, const RunConfig& config) {
  const Json& examples = json.at("examples");
  const Json& style = json.at("time_style");
  return {.info = {.name = config.options.target,
                   .type = json.at("type"),
                   .timed = json.at("timed"),
                   .label_kind = config.label_kind,
                   .classes = config.classes,
                   .train = examples.at(0),
                   .valid = examples.at(1),
                   .test = examples.at(2),
                   .pairs_of = json.value("pairs_of", "")},
          .time_style = {style.at("unit"), style.at("format"), style.at("numbers")}};
}

}  // namespace

Json ToJson(const RunConfig& config) {
  TrainOptions options = config.options;
  Json json = SharedConfigJson(config);
  // Other strategies ignore the rule, and this is the one that every release accepts with them.
  if (options.strategy != Strategy::kPartition) json["recipe"]["sync"] = Name(Sync::kAverage);
  json["dataset"]["links_digest"] = config.links_digest;
  json.update({{"task", Name(options.task)},
               {"link_files", OptionTableOf(options).Save(Effect::kSource)},
               {"relations", config.relations},
               {"undirected", config.undirected},
               {"feature_dim", config.feature_dim},
               {"classes", config.classes},
               {"label_kind", Name(config.label_kind)},
               {"weighted", config.weighted},
               {"auto_metric", Name(config.auto_metric)},
               {"scales_labels", config.scales_labels},
               {"split_by", Name(options.link.split_by)}});
  if (const std::optional<TargetTask>& target = config.target) json["typed"] = TargetJson(*target);
  for (const auto& [type, count, digest] : config.link_ends)
    json["link_ends"].push_back({{"type", type}, {"count", count}, {"digest", digest}});
  if (config.frozen.size() > 0) json["frozen"] = {config.frozen.begin, config.frozen.end};
  if (config.in_time()) json["trained_until"] = {config.inherited_until, config.trained_until};
  return json;
}

Json StoredJson(const RunConfig& config) {
  Json json = ToJson(config);
  Json& recipe = json["recipe"];
  if (config.options.mix == 0) recipe.erase("mix");
  if (config.typed()) return json;
  if (!config.has_link_view()) recipe.erase("target");
  for (const char* key : {"fanout_of", "temporal", "learned_types"}) recipe.erase(key);
  if (config.options.model.relations != true) {
    for (const char* key : {"relations", "bases"}) recipe.erase(key);
  }
  return json;
}

void RunConfig::Load(const Path& path, const Json& json) {
  LoadSharedConfig(path, json, *this);
  OptionTableOf(options).Load(Effect::kSource, path, json.at("link_files"));
  const Json& recipe = json.at("recipe");
  if (!recipe.contains("relations")) options.model.relations = false;
  if (options.strategy != Strategy::kPartition) options.sync = Sync::kAuto;
  json.at("dataset").at("links_digest").get_to(links_digest);
  json.at("relations").get_to(relations);
  json.at("undirected").get_to(undirected);
  json.at("feature_dim").get_to(feature_dim);
  json.at("classes").get_to(classes);
  label_kind = ParseName<LabelKind>(path, json.at("label_kind"));
  json.at("weighted").get_to(weighted);
  // What rank 0 sends has no version, and is of this build's.
  if (json.value("version", kRunFormat.version) == 1) {
    auto_metric = MetricsFor(label_kind).front();
    scales_labels = false;
    options.link.split_by = SplitBy::kNodeNumbers;
  } else {
    auto_metric = ParseName<Metric>(path, json.at("auto_metric"));
    json.at("scales_labels").get_to(scales_labels);
    options.link.split_by = ParseName<SplitBy>(path, json.at("split_by"));
  }
  target =
      json.contains("typed") ? std::optional(ParseTarget(json.at("typed"), *this)) : std::nullopt;
  link_ends.clear();
  for (const Json& end : json.value("link_ends", Json::array()))
    link_ends.push_back({end.at("type"), end.at("count"), end.at("digest")});
  if (json.contains("frozen")) frozen = {json.at("frozen").at(0), json.at("frozen").at(1)};
  if (in_time()) {
    CheckHistory(options);
    json.at("trained_until").at(0).get_to(inherited_until);
    json.at("trained_until").at(1).get_to(trained_until);
  }
  CheckOptions(options);
}

HistoryShape RunConfig::history_shape() const {
  return {link_ends.empty() ? 0 : link_ends.back().count, options.learned.dim};
}

Model RunConfig::MakeModel() const {
  if (!links()) return {options.model, feature_dim, classes, weighted, {learned_dim()}};
  const bool has_weights = !bare() && options.model.kind != ModelKind::kLightGcn;
  const uint32_t dim = has_weights ? options.model.hidden : options.learned.dim;
  return {options.model,
          feature_dim,
          dim,
          weighted,
          {learned_dim(), bare(), LinkShape{options.link.decoder, dim, relations, undirected},
           /*bounded=*/options.link.split_by == SplitBy::kIds,
           options.model.relations == true ? MessageRelations(relations, undirected) : 0,
           /*unit_outputs=*/options.link.temperature > 0, options.link.length_power}};
}

TableShape RunConfig::table_shape() const {
  return {.rows = nodes,
          .dim = options.learned.dim,
          .optimiser = options.learned.optimiser,
          .random_rows = nodes,
          .bound = 1 / std::sqrt(static_cast<float>(options.learned.dim)),
          .key = RunKeys(options.seed).Table().bits()};
}

Metric RunConfig::metric() const {
  if (!links())
    return ChooseMetric(options.metric == Metric::kAuto ? auto_metric : options.metric, label_kind);
  if (options.metric != Metric::kAuto) return options.metric;
  const LinkOptions& link = options.link;
  const bool lists = !in_time() && link.corrupt == Corrupt::kDst && link.hits <= kMaxTop &&
                     link.valid_negatives.empty() && link.test_negatives.empty();
  return lists ? Metric::kRecall : Metric::kMrr;
}

std::string RunConfig::metric_name() const {
  return metric() == Metric::kHits || GoesBySource(metric())
             ? fmt::format("{}@{}", Name(metric()), options.link.hits)
             : std::string(Name(metric()));
}

}  // namespace sluice
