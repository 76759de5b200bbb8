#include "engine/run/typed_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "engine/run/train_options.h"
#include "storage/io/paths.h"

namespace sluice {
namespace {

using EdgeFanouts = decltype(ModelOptions::edge_fanouts);

// `fanouts`, with those of a text such as "follows=8,0,orders.user_id=32,8".
EdgeFanouts WithEdgeFanouts(EdgeFanouts fanouts, std::string_view text) try {
  std::vector<int>* hops = nullptr;
  for (const std::string& piece : SplitAtCommas(text)) {
    const size_t equals = piece.rfind('=');
    if (equals != std::string::npos) {
      hops = &fanouts[piece.substr(0, equals)];
      hops->clear();
    }
    const std::vector<int> hop = FanoutFromText(piece.substr(equals + 1));
    if (hops == nullptr || hop.empty()) RejectText("");
    hops->push_back(hop.front());
  }
  if (hops == nullptr) RejectText("");
  return fanouts;
} catch (const Error&) {
  RejectText("is not an edge type and its fan-out, such as orders.user_id=32,8");
}

std::string TaskNames(const Graph& graph) {
  const auto name = [](const TaskTable& task) { return task.info.name; };
  return fmt::format("{}", fmt::join(graph.tasks() | std::views::transform(name), ", "));
}

void RefuseWhatNeedsOneType(const TrainOptions& options, const Graph& graph) {
  const auto refuse = [&](bool given, std::string_view what) {
    if (given) RefuseTyped(graph, what);
  };
  const TrainOptions usual;
  const ClusterOptions& cluster = options.cluster;
  refuse(options.strategy != Strategy::kExact,
         fmt::format("--strategy {}", Name(options.strategy)));
  refuse(!cluster.feature_servers.empty(), "--feature-servers");
  refuse(cluster.fetch != usual.cluster.fetch, "--fetch");
  refuse(cluster.cache.has_value(), "--cache");
  refuse(cluster.estimate_ranks > 0, "--ranks");
  refuse(options.read_plan == ReadPlan::kPacked || options.read_plan == ReadPlan::kSliced,
         fmt::format("--read-plan {}", Name(options.read_plan)));
  refuse(options.model.experimental_layer.has_value(), "an experimental layer");
  refuse(options.model.relations.has_value(), "--relations");
  refuse(!options.table.servers.empty(), "--table-servers");
  refuse(options.table.memory != usual.table.memory, "--table-memory");
  refuse(options.learned.optimiser != usual.learned.optimiser, "--optimiser");
  refuse(options.learned.lr != usual.learned.lr, "--table-lr");
}

// The ends of labelled edges that have only their ids to go by. Every step updates all the learned
// inputs, so larger types go without.
std::vector<std::string> EndsToLearn(const Graph& graph, const TaskInfo& task) {
  constexpr uint64_t kMostLearnedEnds = 30'000;
  std::vector<std::string> types;
  for (const EdgeSet& edges : graph.edge_sets()) {
    if (edges.name != task.pairs_of) continue;
    for (const NodeSetId end : {edges.src, edges.dst}) {
      const NodeSet& set = graph.nodes(end);
      if (!set.has_table && set.count <= kMostLearnedEnds) types.push_back(set.name);
    }
  }
  return types;
}

// --inputs decides for the types that have no file, unless --learned-types names some.
void ResolveLearnedTypes(TrainOptions& options, const Graph& graph, const TaskInfo& task) {
  std::vector<std::string>& types = options.learned_types;
  if (options.inputs == Inputs::kAuto && types.empty()) types = EndsToLearn(graph, task);
  if (options.inputs == Inputs::kAuto)
    options.inputs = types.empty() ? Inputs::kFeatures : Inputs::kBoth;
  if (options.inputs != Inputs::kFeatures && types.empty()) {
    for (const NodeSet& set : graph.node_sets())
      if (!set.has_table) types.push_back(set.name);
    if (types.empty()) {
      Fail(ErrorKind::kUsage,
           "--inputs {} is for node types with no file, and {} has none; name the types to learn "
           "with --learned-types",
           Name(options.inputs), graph.folder().string());
    }
  }
  std::ranges::sort(types);
  types.erase(std::ranges::unique(types).begin(), types.end());
  for (const std::string& type : types) {
    const auto set = std::ranges::find(graph.node_sets(), type, &NodeSet::name);
    if (set == graph.node_sets().end()) {
      Fail(ErrorKind::kUsage, "--learned-types names \"{}\", which is not among the node types: {}",
           type, fmt::join(graph.node_sets() | std::views::transform(&NodeSet::name), ", "));
    }
    if (options.inputs == Inputs::kLearned && !set->fields.empty()) {
      Fail(ErrorKind::kUsage,
           "--inputs learned cannot drop the columns of \"{}\"; pass --inputs both, or exclude "
           "them in the schema",
           type);
    }
  }
}

}  // namespace

void AddTypedRows(OptionTable& table, TrainOptions& options) {
  using enum Effect;
  ModelOptions& model = options.model;
  table.Section("With a typed data set (docs/temporal.md has its other defaults)");
  table.Add("--target", options.target, kAnswer, "The task to train [the only one]");
  table
      .Add("--fanout-of", model.edge_fanouts, kAnswer,
           "One edge type's own fan-out, such as orders.user_id=32,8; 0 draws none", "TYPE=LIST",
           [&model](std::string_view text) { return WithEdgeFanouts(model.edge_fanouts, text); })
      .Takes(Flag::Form::kRepeated);
  table.Add("--temporal", model.temporal, kAnswer, "Which of a node's past edges a hop takes");
  table
      .Add("--learned-types", options.learned_types, kAnswer,
           "Node types that get learned inputs [with --inputs learned, those with no file]")
      .GoesWith({options.inputs != Inputs::kFeatures, "--inputs auto, learned or both"});
}

void CheckEdgeFanouts(const ModelOptions& model) {
  for (const auto& [type, fanout] : model.edge_fanouts) {
    if (fanout.size() != model.fanout.size()) {
      Fail(ErrorKind::kUsage, "--fanout-of {} lists {} hops, but --fanout lists {}", type,
           fanout.size(), model.fanout.size());
    }
    for (const int size : fanout) {
      CheckFlag(size >= 0 || size == kAllNeighbours, "a hop of --fanout-of", size,
                "at least 0, or \"all\"");
    }
  }
}

void RefuseTypedOptions(const TrainOptions& options, const Path& folder) {
  const auto refuse = [&](bool given, std::string_view flag) {
    if (!given) return;
    Fail(ErrorKind::kUsage, "{} goes with a typed data set, and {} was imported without --schema",
         flag, folder.string());
  };
  refuse(!options.target.empty(), "--target");
  refuse(!options.model.edge_fanouts.empty(), "--fanout-of");
  refuse(options.model.temporal != ModelOptions().temporal, "--temporal");
  refuse(!options.learned_types.empty(), "--learned-types");
}

const TaskTable& FindAnyTask(const Graph& graph, std::string_view name) {
  const std::span<const TaskTable> tasks = graph.tasks();
  const std::string folder = graph.folder().string();
  if (tasks.empty())
    Fail(ErrorKind::kInput, "{}: has no task; add one under `tasks` in its schema", folder);
  if (name.empty() && tasks.size() > 1) {
    Fail(ErrorKind::kUsage, "{}: has {} tasks; choose one with --target: {}", folder, tasks.size(),
         TaskNames(graph));
  }
  const auto found = std::ranges::find_if(
      tasks, [&](const TaskTable& task) { return name.empty() || task.info.name == name; });
  if (found == tasks.end()) {
    Fail(ErrorKind::kUsage, "{}: has no task \"{}\"; its tasks are: {}", folder, name,
         TaskNames(graph));
  }
  return *found;
}

const TaskTable& FindTask(const Graph& graph, std::string_view name) {
  const TaskTable& task = FindAnyTask(graph, name);
  if (task.info.links) {
    Fail(ErrorKind::kUsage,
         "{}: its task \"{}\" predicts links, and this needs one that labels nodes",
         graph.folder().string(), task.info.name);
  }
  return task;
}

TrainOptions ResolveTypedDefaults(TrainOptions options, const Graph& graph) {
  const TaskInfo& task = FindTask(graph, options.target).info;
  if (options.task == Task::kLink) {
    Fail(ErrorKind::kUsage,
         "{}: its task \"{}\" labels nodes; drop --task link and --model lightgcn, or name a link "
         "task with --target",
         graph.folder().string(), task.name);
  }
  RefuseWhatNeedsOneType(options, graph);
  RefuseIf(!task.pairs_of.empty() && options.model.kind == ModelKind::kNone,
           "--model none would not see the two ends of a labelled edge; pass --fanout 1 instead");
  if (task.train == 0) {
    Fail(ErrorKind::kInput, "{}: its task \"{}\" has no training examples; check its `split`",
         graph.folder().string(), task.name);
  }
  options.target = task.name;
  ResolveLearnedTypes(options, graph, task);
  if (options.weight_decay == kAutoWeightDecay) {
    options.weight_decay = AutoWeightDecay(
        options, task.train * (task.label_kind == LabelKind::kClass ? 1 : task.classes),
        /*typed=*/true);
  }
  options.init_from = Absolute(options.init_from);
  CheckOptions(options);
  return options;
}

}  // namespace sluice
