#include "storage/import/plan.h"

#include <algorithm>
#include <numeric>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/import/graphbolt_layout.h"
#include "storage/import/keyed_table.h"
#include "storage/import/ogb_layout.h"

namespace sluice {
namespace {

void Refuse(bool wrong, std::string_view message) {
  if (wrong) Fail(ErrorKind::kUsage, "{}", message);
}

bool HasLists(const ImportOptions& options) {
  return !options.train.empty() || !options.valid.empty() || !options.test.empty();
}

void CheckReadOptions(const ReadOptions& options) {
  Refuse(options.decimal != 0 && options.decimal != '.' && options.decimal != ',',
         "--decimal must be point or comma");
  Refuse(options.separator.find_first_of("\"\n\r") != std::string::npos,
         "--separator cannot be a quote or a line end");
}

void CheckOptions(const ImportOptions& options) {
  const std::array graphs = {!options.edges.empty(), !options.ogb.empty(),
                             !options.graphbolt.empty(), !options.triples.empty()};
  Refuse(std::ranges::count(graphs, true) != 1,
         "give the graph with exactly one of --edges, --ogb, --graphbolt and --triples");
  Refuse(options.triples.size() > 3, "--triples takes TRAIN, and then perhaps VALID and TEST");
  Refuse(options.undirected &&
             (!options.triples.empty() || !NamedColumns({{options.columns.relation}}).empty()),
         "--undirected does not go with relations, which have a direction");
  Refuse(options.undirected && options.directed, "--undirected does not go with --directed");
  Refuse(options.bipartite && options.same_nodes, "--bipartite does not go with --same-nodes");
  Refuse(!options.ogb_split.empty() && options.ogb.empty(), "--ogb-split goes with --ogb");

  const bool split_column = !options.columns.split.empty() && options.columns.split != "none";
  const std::array splits = {!options.split.empty() || (split_column && !HasLists(options)),
                             HasLists(options), !options.split_ratio.empty()};
  Refuse(std::ranges::count(splits, true) > 1,
         "give the splits in one way: --split or --split-column; --train, --valid and --test; or "
         "--split-ratio");
  const std::vector<double>& ratio = options.split_ratio;
  Refuse(ratio.size() > 3 || !std::ranges::all_of(ratio, [](double share) { return share >= 0; }) ||
             std::reduce(ratio.begin(), ratio.end()) > 1 + 1e-9,
         "--split-ratio takes up to three shares that add up to 1 or less, such as 0.8,0.1,0.1");
  Refuse(options.node_count && *options.node_count - 1 >= kMaxNodes - 1,
         "--node-count must be at least 1 and below the limit of 2^40");
  Refuse(options.first_id > kMaxNodes, "--first-id is above the limit of 2^40");
  Refuse(options.label_kind == LabelKind::kNone, "--label-kind must be class, multi-label or real");
  for (const ReadOptions* read :
       {&options.read_edges, &options.read_features, &options.read_labels, &options.read_splits}) {
    CheckReadOptions(*read);
  }
}

void CheckColumnsHaveTables(const ImportPlan& plan) {
  const ColumnChoices& columns = plan.options.columns;
  if (!plan.features.empty()) return;
  Refuse(!columns.features.empty() || !columns.categorical.empty() ||
             plan.options.scaling.value_or(FeatureScaling::kNone) != FeatureScaling::kNone,
         "--feature-columns, --categorical and --feature-scaling need --features");
  Refuse(!columns.labels.empty() && plan.labels.empty(),
         "--label-column needs --labels or --features");
  Refuse(!columns.split.empty() && !plan.has_split_files(),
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

ImportPlan PlanImport(const Resources& resources, const ImportOptions& options) {
  CheckOptions(options);
  FileSystem& fs = resources.fs;
  ImportPlan plan{.options = options};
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
  if (HasLists(options) || !plan.split.empty() || !options.split_ratio.empty()) {
    plan.lists = {SourcesAt(fs, options.train), SourcesAt(fs, options.valid),
                  SourcesAt(fs, options.test)};
  }

  CheckColumnsHaveTables(plan);
  Refuse(std::ranges::count(plan.sources(), "-", &Source::path) > 1,
         "only one input can come from standard input");
  if (!plan.features.empty()) FindAnswers(resources, plan);
  return plan;
}

}  // namespace sluice
