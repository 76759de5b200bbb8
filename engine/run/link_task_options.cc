#include "engine/run/link_task_options.h"

#include <algorithm>

#include "engine/run/link_options.h"
#include "engine/run/train_options.h"
#include "storage/dataset/link_view.h"

namespace sluice {
namespace {

// Where a task has no valid split, this share of its training links is one, up to that many. More
// would take links from the model, and hardly sharpen the choice of an epoch.
constexpr double kValidShare = 0.05;
constexpr double kMostValidLinks = 100'000;

void RefuseWhatAViewLacks(const TrainOptions& options) {
  const auto refuse = [](bool given, std::string_view what, std::string_view remedy = "drop it") {
    if (given) Fail(ErrorKind::kUsage, "a link task takes no {}; {}", what, remedy);
  };
  const ClusterOptions& cluster = options.cluster;
  constexpr std::string_view kOneType = "for that, import its edges alone with --edges";
  refuse(options.strategy != Strategy::kExact, "--strategy but exact", kOneType);
  refuse(!cluster.feature_servers.empty(), "--feature-servers");
  refuse(!cluster.batch_servers.empty(), "--batch-servers", kOneType);
  refuse(!options.table.servers.empty(), "--table-servers", kOneType);
  refuse(options.inputs == Inputs::kFeatures || options.inputs == Inputs::kBoth,
         "--inputs but learned", "it reads no columns");
  refuse(!options.learned_types.empty(), "--learned-types", "both of its ends are learned");
  refuse(!options.model.edge_fanouts.empty(), "--fanout-of",
         "it has one edge type, so use --fanout");
  refuse(options.model.temporal != ModelOptions().temporal, "--temporal");
  refuse(!options.link.valid.empty() || !options.link.test.empty(), "--valid-edges or --test-edges",
         "name those files under its `split` in the schema");
}

std::vector<double> SharesToDraw(const std::vector<double>& given, const TaskInfo& task) {
  if (given.empty()) {
    const double valid =
        task.valid > 0 ? 0
                       : std::min(kValidShare, kMostValidLinks / static_cast<double>(task.train));
    return {1 - valid, valid, 0};
  }
  if ((task.valid > 0 && given.at(1) > 0) || (task.test > 0 && given.at(2) > 0)) {
    Fail(ErrorKind::kUsage,
         "--edge-split draws from the training links of \"{}\", which has {} valid and {} test "
         "links of its own; give a share of 0 to each split that it has",
         task.name, task.valid, task.test);
  }
  return given;
}

}  // namespace

void RefuseOptionsOfOtherTasks(const TrainOptions& options, const Graph& graph) {
  const LinkView* const view = graph.link_view();
  RefuseIf(options.model.kind == ModelKind::kHistory && (view == nullptr || !view->task.info.timed),
           "--model history is for a link task whose edges have a `time`; import them with "
           "--schema");
  RefuseIf(view == nullptr && (!options.link.given.empty() || !options.link.freeze.empty()),
           "--given and --freeze name a type of a link task; import the edges with --schema");
}

TrainOptions ResolveLinkTaskDefaults(TrainOptions options, const Graph& view) {
  const TaskInfo& task = view.link_view()->task.info;
  const std::string folder = view.folder().string();
  if (task.timed && options.model.kind != ModelKind::kHistory) {
    Fail(ErrorKind::kUsage,
         "{}: its task \"{}\" predicts links in time, and --model {} would see their future; drop "
         "--model, or import \"{}\" without its `time` and give the later links as the files of "
         "the task's `split`",
         folder, task.name, Name(options.model.kind), task.type);
  }
  if (task.train == 0) {
    Fail(ErrorKind::kInput, "{}: its task \"{}\" has no training links; check its `split`", folder,
         task.name);
  }
  RefuseWhatAViewLacks(options);
  CheckHistory(options);
  options.task = Task::kLink;
  options.target.clear();
  options.link.split_ratio = SharesToDraw(options.link.split_ratio, task);
  DatasetInfo training_links = view.info();
  training_links.valid_triples = training_links.test_triples = 0;
  options = ResolveDefaults(std::move(options), view.folder(), training_links);
  options.target = task.name;
  return options;
}

}  // namespace sluice
