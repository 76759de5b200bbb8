#include "storage/import/plan.h"

#include <algorithm>
#include <numeric>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/import/graphbolt_layout.h"
#include "storage/import/import_options.h"
#include "storage/import/keyed_table.h"
#include "storage/import/ogb_layout.h"

namespace sluice {
namespace {

void CheckColumnsHaveTables(const ImportPlan& plan) {
  const ColumnChoices& columns = plan.options.columns;
  if (!plan.features.empty()) return;
  RefuseIf(!columns.features.empty() || !columns.categorical.empty() ||
               plan.options.scaling.value_or(FeatureScaling::kNone) != FeatureScaling::kNone,
           "--feature-columns, --categorical and --feature-scaling need --features");
  RefuseIf(!columns.labels.empty() && plan.labels.empty(),
           "--label-column needs --labels or --features");
  RefuseIf(!columns.split.empty() && !plan.has_split_files(),
           "--split-column needs --split or --features");
}

// Reads the header of a file of labels or splits, unless it is a pipe, which reads only once.
void AddAnswers(const Resources& resources, const Source& source, TableRequest request,
                const KeyedChoices& choices, ImportPlan& plan) {
  if (!source.stamp) return;
  const std::string& node_id = plan.options.columns.id;
  request.named_columns = NamedColumns({{choices.id, node_id}, choices.values});
  request.doubt_is_row = true;  // Reading the file will raise the doubt.
  DataCheck uncounted;
  Shards shards(resources, {&source, 1}, request, uncounted,
                choices.meaning == Meaning::kLabel ? "labels" : "splits");
  const Table* const table = shards.NextTable();
  if (table == nullptr || table->info().headers.empty()) return;
  const TableInfo& info = table->info();
  const KeyedColumns columns = ChooseKeyedColumns(info, choices, node_id);
  // Which column holds the ids may depend on the node table, and ids are no features either.
  for (const size_t column : columns.used()) plan.answers.insert(PlainName(info.headers[column]));
  if (columns.id && (!choices.id.empty() || FindColumn(info, Meaning::kNode))) {
    plan.answers.erase(PlainName(info.headers[*columns.id]));
  }
}

void FindAnswers(const Resources& resources, ImportPlan& plan) {
  const ImportOptions& options = plan.options;
  const ColumnChoices& columns = options.columns;
  for (const std::string& name : NamedColumns({columns.labels, {columns.split}})) {
    if (!IntegerOf(name)) plan.answers.insert(PlainName(name));
  }
  const auto has_bytes = [](const Source& source) {
    return source.stamp && source.stamp->bytes > 0;
  };
  if (const auto first = std::ranges::find_if(plan.labels, has_bytes, &LabelSource::labels);
      first != plan.labels.end()) {
    AddAnswers(resources, first->labels, {InputRole::kLabels, options.read_labels},
               LabelChoices(columns), plan);
  }
  if (const auto first = std::ranges::find_if(plan.split, has_bytes); first != plan.split.end()) {
    AddAnswers(resources, *first, {InputRole::kSplit, options.read_splits}, SplitChoices(columns),
               plan);
  }
  // Numbers only count the columns of a matrix.
  std::erase_if(plan.answers,
                [](const std::string& name) { return name.empty() || IntegerOf(name); });
}

}  // namespace

bool ImportPlan::has_split_files() const {
  return !split.empty() || !std::ranges::all_of(lists, &std::vector<Source>::empty);
}

std::vector<Source> ImportPlan::sources() const {
  std::vector<Source> all;
  for (const auto* group :
       {&edges, &held_out[0], &held_out[1], &features, &split, &lists[0], &lists[1], &lists[2]}) {
    all.insert(all.end(), group->begin(), group->end());
  }
  if (edge_values) all.push_back(*edge_values);
  for (const LabelSource& source : labels) {
    all.push_back(source.labels);
    if (source.nodes) all.push_back(*source.nodes);
  }
  return all;
}

std::vector<Source> SourcesAt(FileSystem& fs, const Path& path) {
  return path.empty() ? std::vector<Source>() : ListSources(fs, {&path, 1});
}

ImportPlan PlanImport(const Resources& resources, const ImportOptions& options, bool appends) {
  CheckOptions(options, /*needs_graph=*/!appends);
  FileSystem& fs = resources.fs;
  ImportPlan plan{.options = options, .appends = appends};
  if (!options.ogb.empty()) PlanOgb(resources, plan);
  if (!options.graphbolt.empty()) PlanGraphBolt(resources, plan);

  // What the user names takes the place of what a layout has.
  if (!options.edges.empty()) plan.edges = ListSources(fs, options.edges);
  plan.triples = !options.triples.empty();
  for (size_t i = 0; i < options.triples.size(); ++i) {
    (i == 0 ? plan.edges : plan.held_out.at(i - 1)) = SourcesAt(fs, options.triples[i]);
  }
  if (!options.features.empty()) plan.features = ListSources(fs, options.features);
  if (!options.labels.empty()) plan.labels.clear();
  for (const Source& source : SourcesAt(fs, options.labels)) plan.labels.push_back({source});
  plan.split = SourcesAt(fs, options.split);
  if (HasSplitLists(options) || !plan.split.empty() || !options.split_ratio.empty()) {
    plan.lists = {SourcesAt(fs, options.train), SourcesAt(fs, options.valid),
                  SourcesAt(fs, options.test)};
  }

  RefuseIf(plan.sources().empty() && appends,
           "give the new rows with --edges, --triples, --features, --labels or the splits");
  CheckColumnsHaveTables(plan);
  RefuseIf(std::ranges::count(plan.sources(), "-", &Source::path) > 1,
           "only one input can come from standard input");
  if (!plan.features.empty()) FindAnswers(resources, plan);
  return plan;
}

}  // namespace sluice
