// What a parent has settled, so that an append need not be told it again.
#include <algorithm>

#include "storage/append/append_job.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/ids/sides.h"

namespace sluice {
namespace {

// Whether a choice of columns that is `name` can only mean the column with that header.
bool IsPlainHeader(const std::string& name) {
  return !name.empty() && name != "none" && !IntegerOf(name) && !name.ends_with(']');
}

// A day's rows are too few for import to tell the features by, so they are asked for by name.
void AskForParentsColumns(const Schema& schema, ColumnChoices& choices) {
  std::vector<std::string> numbers;
  std::vector<std::string> categorical;
  for (const FeatureColumn& column : schema.columns) {
    std::vector<std::string>& names = column.category.empty() ? numbers : categorical;
    if (names.empty() || names.back() != column.name) names.push_back(column.name);
  }
  if (choices.categorical.empty() && std::ranges::all_of(categorical, IsPlainHeader))
    choices.categorical = categorical;
  if (choices.features.empty() && std::ranges::all_of(numbers, IsPlainHeader))
    choices.features = numbers;
}

}  // namespace

ImportOptions OptionsToAppend(const Resources& resources, const Graph& parent, const Schema& schema,
                              ImportOptions options) {
  const DatasetInfo& info = parent.info();
  const auto refuse_if = [&](bool wrong, std::string_view fact, std::string_view flag) {
    if (wrong)
      Fail(ErrorKind::kUsage, "{}: {}, so leave {} out", parent.folder().string(), fact, flag);
  };
  refuse_if(!options.schema.empty(), "was not imported from a schema", "--schema");
  refuse_if(!options.ogb.empty() || !options.graphbolt.empty(),
            "takes new rows as files, and not as a whole layout", "--ogb and --graphbolt");
  refuse_if(options.dry_run, "has one type, and an append to it makes no estimate", "--dry-run");

  refuse_if(info.undirected && options.directed, "is undirected", "--directed");
  options.undirected = options.undirected || info.undirected;
  const bool bipartite = Sides::AreInIds(resources, parent);
  refuse_if(options.bipartite && !bipartite, "has no ids such as src:7 and dst:7", "--bipartite");
  options.bipartite = bipartite && !options.same_nodes;
  options.node_count.reset();
  const uint64_t next_id = parent.ids().first + info.nodes;
  if (info.id_kind == IdKind::kRow && !options.first_id && next_id <= kMaxNodes)
    options.first_id = next_id;

  refuse_if(options.feature_type != FeatureType::kF32 && options.feature_type != info.feature_type,
            fmt::format("has features of the type {}", Name(info.feature_type)), "--feature-type");
  refuse_if(options.scaling && options.scaling != schema.scaling,
            fmt::format("has the scaling {}", Name(schema.scaling)), "--feature-scaling");
  options.feature_type = info.feature_type;
  if (!options.features.empty()) {
    options.scaling = schema.scaling;
    AskForParentsColumns(schema, options.columns);
  }

  if (info.label_kind == LabelKind::kNone) return options;
  refuse_if(options.label_kind && options.label_kind != info.label_kind,
            fmt::format("has labels of the kind {}", Name(info.label_kind)), "--label-kind");
  options.label_kind = info.label_kind;
  if (!options.unlabelled && std::ranges::count(schema.labels, "-1") > 0) options.unlabelled = "";
  return options;
}

}  // namespace sluice
