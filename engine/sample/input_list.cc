#include "engine/sample/input_list.h"

#include <fmt/ranges.h>

#include <cmath>
#include <ranges>
#include <vector>

#include "engine/sample/edge_draw.h"
#include "storage/base/fail.h"
#include "storage/format/option_table.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr double kMostNegativesForLink = 1 << 16;

template <typename Set>
uint32_t InputTypeNamed(const Graph& graph, std::span<const Set> sets, std::string_view kind,
                        const std::string& name) {
  if (name.empty() && sets.size() == 1) return 0;
  const auto found = std::ranges::find(sets, name, &Set::name);
  if (found != sets.end()) return found - sets.begin();
  Fail(ErrorKind::kUsage, "{}: {}; give the loader one of these: {}", graph.folder().string(),
       name.empty() ? fmt::format("has {} {} types", sets.size(), kind)
                    : fmt::format("has no {} type \"{}\"", kind, name),
       fmt::join(sets | std::views::transform(&Set::name), ", "));
}

// The task that the options name, or else the only one that they could mean. Null if there is none
// and the inputs can do without.
const TaskTable* TaskOfInputs(const Graph& graph, const LoaderOptions& options) {
  const bool links = options.links.has_value();
  if (links && !options.split && options.task.empty()) return nullptr;
  std::vector<const TaskTable*> fitting;
  std::vector<std::string> names;
  for (const TaskTable& task : graph.tasks()) {
    if (task.info.links != links || (!options.type.empty() && task.info.type != options.type))
      continue;
    if (task.info.name == options.task) return &task;
    fitting.push_back(&task);
    names.push_back(task.info.name);
  }
  if (options.task.empty() && fitting.size() == 1) return fitting.front();
  if (options.task.empty() && !options.split) return nullptr;
  const std::string subject = options.type.empty() ? (links ? "links" : "nodes") : options.type;
  if (fitting.empty()) {
    Fail(ErrorKind::kUsage, "{}: has no task on {}; list the loader's inputs",
         graph.folder().string(), subject);
  }
  Fail(ErrorKind::kUsage, "{}: {} on {}; give the loader one of these as its task: {}",
       graph.folder().string(),
       options.task.empty() ? "has several tasks" : fmt::format("has no task \"{}\"", options.task),
       subject, fmt::join(names, ", "));
}

void CheckInputNodes(const Graph& graph, NodeSetId id, std::span<const int64_t> nodes) {
  const NodeSet& set = graph.nodes(id);
  for (const int64_t node : nodes) {
    if (static_cast<uint64_t>(node) < set.count) continue;
    Fail(ErrorKind::kInput, "{}: has no node {}; its {} are numbered from 0 to {}",
         graph.folder().string(), node, graph.typed() ? set.name : "nodes",
         static_cast<int64_t>(set.count) - 1);
  }
}

void CheckInputsDiffer(std::span<const int64_t> nodes) {
  std::vector<uint64_t> sorted(nodes.begin(), nodes.end());
  SortKeys(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    Fail(ErrorKind::kInput, "node {} is among a loader's nodes twice; list each once", *twice);
}

void CheckLoaderLinks(const LoaderLinks& links) {
  if (links.sources.size() != links.destinations.size()) {
    Fail(ErrorKind::kUsage, "a loader's links have {} sources but {} destinations",
         links.sources.size(), links.destinations.size());
  }
  if (links.negatives == LoaderLinks::Negatives::kNone) return;
  CheckFlag(links.amount > 0 && links.amount <= kMostNegativesForLink, "the amount of negatives",
            links.amount, "above 0 and at most 65536");
  CheckFlag(
      links.negatives == LoaderLinks::Negatives::kBinary || links.amount == std::ceil(links.amount),
      "the amount of negatives", links.amount, "a whole number for triplets");
}

void ResolveOneType(const Graph& graph, InputList& list) {
  const LoaderOptions& options = list.options;
  if (!options.type.empty() || !options.task.empty() || !options.edge_fanouts.empty() ||
      !options.times.empty() || options.own_times || options.disjoint) {
    Fail(ErrorKind::kUsage,
         "{}: has one type, and types, tasks, times and disjoint batches are for a typed data set; "
         "import it from a schema",
         graph.folder().string());
  }
  if (!options.split) return;
  if (list.links()) {
    Fail(ErrorKind::kUsage, "{}: has one type, and so no splits of links; list the links",
         graph.folder().string());
  }
  list.file = &graph.split(*options.split);
}

void ResolveTypes(const Graph& graph, InputList& list) {
  const LoaderOptions& options = list.options;
  const auto named = [&] {
    return list.links() ? InputTypeNamed(graph, graph.edge_sets(), "edge", options.type)
                        : InputTypeNamed(graph, graph.node_sets(), "node", options.type);
  };
  if (!options.type.empty()) named();
  list.task = TaskOfInputs(graph, options);
  const uint32_t set = list.task == nullptr ? named() : list.task->set;
  list.src = list.links() ? graph.edges(set).src : set;
  if (list.links()) list.dst = graph.edges(list.edges = set).dst;
  if (options.split) list.file = &list.task->split(*options.split);
  RefuseIf(list.links() && list.task != nullptr && !options.split && !list.listed(),
           "the stored edges include a task's held-out links; take a split, or list the links");
  list.timed = options.split ? list.task->info.timed : options.own_times || !options.times.empty();
  if (!list.links()) return;
  RefuseIf(list.task != nullptr && list.task->info.timed && !list.timed,
           "the task's links have times, and links without would see its held-out ones; give each "
           "its time, or take a split");
  for (const TaskTable& task : graph.tasks()) {
    if (options.split || list.listed() || !task.info.links || task.set != set ||
        task.info.valid + task.info.test == 0)
      continue;
    Fail(
        ErrorKind::kUsage,
        "the stored edges may include the held-out links of the task \"{}\"; take a split, or list "
        "the links",
        task.info.name);
  }
}

void CheckInputTimes(const Graph& graph, const InputList& list) {
  const LoaderOptions& options = list.options;
  if (!options.times.empty()) {
    RefuseIf(options.split.has_value(), "a split has its own times; give none, or list the inputs");
    RefuseIf(options.own_times, "give a loader times or own_times, not both");
    RefuseIf(list.links() && !list.listed(),
             "times go with a list of links, since a data set has its edges in another order");
    if (options.times.size() != list.count) {
      Fail(ErrorKind::kUsage, "a loader has {} inputs but {} times; give one for each", list.count,
           options.times.size());
    }
    RefuseIf(std::ranges::min(options.times) == kAlways, "a loader's input has a missing time");
  }
  if (!options.own_times) return;
  if (options.split) {
    RefuseIf(!list.timed,
             "the task's examples have no times; list the inputs, with a time for each");
    return;
  }
  RefuseIf(list.links() && list.listed(), "listed links have no times of their own; give theirs");
  const bool has_times = list.links() ? !graph.edges(list.edges).time_column.empty()
                                      : !graph.nodes(list.src).time_column.empty();
  if (!has_times) {
    Fail(ErrorKind::kUsage, "{}: the type {} has no times; list the inputs, with a time for each",
         graph.folder().string(),
         list.links() ? graph.edges(list.edges).name : graph.nodes(list.src).name);
  }
}

uint64_t CountInputs(const Graph& graph, const InputList& list) {
  const LoaderOptions& options = list.options;
  if (options.split) {
    if (list.file->readable()) return list.file->rows;
    const std::string_view kind = list.links() ? "links" : "nodes";
    Fail(ErrorKind::kInput, "{}: has no {} {}; list the {}", graph.folder().string(),
         Name(*options.split), kind, kind);
  }
  if (options.nodes) {
    CheckInputNodes(graph, list.src, *options.nodes);
    if (!list.disjoint()) CheckInputsDiffer(*options.nodes);
    return options.nodes->size();
  }
  if (!options.links) return graph.nodes(list.src).count;
  CheckInputNodes(graph, list.src, options.links->sources);
  CheckInputNodes(graph, list.dst, options.links->destinations);
  if (list.listed()) return options.links->sources.size();
  const EdgeSet& set = graph.edges(list.edges);
  if (graph.typed() && IsSingle(set)) {
    Fail(ErrorKind::kUsage, "{} is the reverse of a foreign key; take the key's own edge type",
         set.name);
  }
  return set.degrees.edges;
}

}  // namespace

InputList::InputList(const Graph& graph, const LoaderOptions& given) : options(given) {
  RefuseIf(options.split && listed(), "give a loader a split or a list, not both");
  RefuseIf(options.nodes && links(), "give a loader nodes or links, not both");
  if (options.links) CheckLoaderLinks(*options.links);
  graph.typed() ? ResolveTypes(graph, *this) : ResolveOneType(graph, *this);
  count = CountInputs(graph, *this);
  RefuseIf(count == 0,
           links() ? "a loader's list of links is empty" : "a loader's list of nodes is empty");
  CheckInputTimes(graph, *this);
}

uint64_t InputList::Sources(uint64_t inputs) const {
  const bool drawn = options.links && options.links->negatives == LoaderLinks::Negatives::kBinary;
  return drawn ? Destinations(inputs) : inputs;
}

uint64_t InputList::Destinations(uint64_t inputs) const {
  if (!options.links) return 0;
  if (options.links->negatives == LoaderLinks::Negatives::kNone) return inputs;
  return inputs +
         static_cast<uint64_t>(std::ceil(static_cast<double>(inputs) * options.links->amount));
}

uint64_t InputList::ListBytes() const {
  const uint64_t lists = (listed() ? 1 : 0) + (listed() && links() ? 1 : 0);
  return ((lists * count) + options.times.size()) * sizeof(int64_t);
}

}  // namespace sluice
