#include "engine/infer/chosen_seeds.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/infer/seed_list.h"
#include "engine/run/examples.h"
#include "engine/run/own_times.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

constexpr size_t kSeedsTimedAtOnce = 65536;

// The time of every seed, where neither a split nor a list gives each its own.
std::optional<Time> CommonTime(const ChosenSeeds::Request& request) {
  const std::optional<Time> at = request.time.For(request.options.at, "--at");
  if (request.options.at.empty() && request.options.pairs.empty() && at != kEndOfTime) {
    request.resources.monitor.Notice(
        at ? fmt::format("predicting at {}, the latest time in the data set; --at gives another",
                         FormatTime(*at, request.time.style()))
           : "predicting each node at its own time, as the task labels them; --at gives another");
  }
  return at;
}

// The nodes of a timed set that became known by `last`, each at its own time.
std::unique_ptr<BlockFile> NodesKnownBy(const Resources& resources, const NodeSet& set, Time last) {
  NodeTimes times(resources.memory, set);
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  for (NodeId node = 0; node < set.count; ++node) {
    if (node % kSeedsTimedAtOnce == 0)
      resources.monitor.Report({"reading times", "nodes", node, set.count});
    if (const Time time = times.Of(node); time <= last) writer.AppendValue(TimedNode{node, time});
  }
  return writer.FinishAndOpen();
}

}  // namespace

std::unique_ptr<BlockFile> AtOwnTimes(const Resources& resources, const NodeSet& set,
                                      const BlockFile& listed) {
  const auto stream = StreamOf(resources.memory, listed, kLeastStreamBuffer);
  const auto buffer = resources.memory.AllocateArray<TimedNode>(kSeedsTimedAtOnce, "seeds");
  const auto places = resources.memory.AllocateArray<uint32_t>(buffer.size(), "seeds");
  NodeTimes times(resources.memory, set);
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  for (uint64_t left = listed.bytes() / sizeof(TimedNode); left > 0;) {
    resources.monitor.CheckStop();
    const std::span<TimedNode> seeds = buffer.span().first(std::min<uint64_t>(left, buffer.size()));
    const std::span<uint32_t> by_node = places.span().first(seeds.size());
    stream->Read(std::as_writable_bytes(seeds));
    std::iota(by_node.begin(), by_node.end(), 0);
    std::ranges::sort(by_node, {}, [&](uint32_t place) { return seeds[place].node; });
    for (const uint32_t place : by_node) seeds[place].time = times.Of(seeds[place].node);
    writer.Append(std::as_bytes(seeds));
    left -= seeds.size();
  }
  return writer.FinishAndOpen();
}

ChosenSeeds::ChosenSeeds(const Request& request) {
  if (request.options.split) {
    ChooseSplit(request, *request.options.split);
  } else if (request.options.nodes.empty()) {
    ChooseAll(request);
  } else {
    ChooseListed(request);
  }
}

void ChosenSeeds::ChooseSplit(const Request& request, Split split) {
  const TaskTable& task = MatchingTask(request.config, request.graph);
  spec_ = Examples(request.graph, &task).Seeds(split);
  spec_.labels = false;
  if (spec_.chosen.size() == 0) {
    Fail(ErrorKind::kInput, "{}: has no {} examples of \"{}\"; list the nodes with --nodes",
         request.graph.folder().string(), Name(split), task.info.name);
  }
  if (!task.info.timed || !request.options.at.empty()) spec_.at = CommonTime(request);
}

void ChosenSeeds::ChooseListed(const Request& request) {
  const PredictOptions& options = request.options;
  const NodeSet& set = request.graph.nodes(request.type);
  if (!options.time_column.empty()) request.time.RequireTimes("--time-column");
  if (!options.at.empty()) spec_.at = CommonTime(request);
  least_memory_ = LeastSeedListMemory(set);
  SeedList list = ReadSeedList(request.resources, request.graph, set,
                               {.file = options.nodes,
                                .read = options.read_nodes,
                                .wants_times = request.time.timed() && !spec_.at,
                                .time_column = options.time_column,
                                .style = request.time.style()});
  if (!list.timed && !spec_.at) spec_.at = CommonTime(request);
  Keep(list.timed || spec_.at ? std::move(list.seeds)
                              : AtOwnTimes(request.resources, set, *list.seeds));
}

void ChosenSeeds::ChooseAll(const Request& request) {
  const NodeSet& set = request.graph.nodes(request.type);
  spec_.at = CommonTime(request);
  spec_.chosen = {0, set.count};
  if (!set.time_column.empty() && spec_.at.value_or(kAlways) < request.graph.latest_time()) {
    least_memory_ = NodeTimes::Footprint(set) + BlockFileWriter::Footprint(kLeastStreamBuffer);
    request.resources.memory.Require(least_memory_, "predicting");
    Keep(NodesKnownBy(request.resources, set, spec_.at.value_or(kEndOfTime)));
  }
  if (spec_.chosen.size() > 0) return;
  Fail(ErrorKind::kInput, "{}: has no \"{}\"{}", request.graph.folder().string(), set.name,
       set.count == 0 ? "" : " that were known at that time; give a later --at");
}

void ChosenSeeds::Keep(std::unique_ptr<BlockFile> timed_nodes) {
  file_ = std::move(timed_nodes);
  spec_.seeds = file_.get();
  spec_.chosen = {0, file_->bytes() / sizeof(TimedNode)};
}

bool ChosenSeeds::AreMultiplesOf(BufferManager& memory, Time unit) const {
  if (spec_.at) return *spec_.at % unit == 0;
  const uint64_t rest = spec_.task == nullptr ? 0 : spec_.task->example_bytes() - sizeof(TimedNode);
  const auto stream = StreamOf(memory, *spec_.seeds, kLeastStreamBuffer);
  for (TimedNode seed; stream->ReadValue(seed); stream->Skip(rest)) {
    if (seed.time % unit != 0) return false;
  }
  return true;
}

}  // namespace sluice
