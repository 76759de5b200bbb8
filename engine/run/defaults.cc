// The options that suit a data set, before any flags.
#include <algorithm>

#include "engine/nn/model.h"
#include "sluice/train.h"

namespace sluice {
namespace {

// A step over the whole graph costs as much for one link as for many. So an epoch has about this
// many steps, whatever the graph's size, unless its batches would be smaller than the least.
constexpr uint64_t kStepsOverGraph = 48;
constexpr uint64_t kLeastBatchOverGraph = 256;
constexpr uint64_t kMostBatchOverGraph = 1 << 20;

// Null if the target is no task of the data set.
const TaskInfo* ChosenTask(const DatasetInfo& info, const std::string& target) {
  const auto task = target.empty() && info.tasks.size() == 1
                        ? info.tasks.begin()
                        : std::ranges::find(info.tasks, target, &TaskInfo::name);
  return task != info.tasks.end() ? &*task : nullptr;
}

TrainOptions Recommender(uint64_t links, const TrainChoices& choices) {
  TrainOptions options{.task = Task::kLink};
  ModelOptions& model = options.model;
  model.kind = choices.model.value_or(ModelKind::kLightGcn);
  const bool light = model.kind == ModelKind::kLightGcn;
  model.fanout =
      choices.fanout.value_or(light ? std::vector(2, kAllNeighbours) : std::vector{10, 10});
  model.hidden = 64;
  model.dropout = 0;
  if (PropagatesOverGraph(model)) {
    options.batch_size = std::clamp(RoundUp(links / kStepsOverGraph, kLeastBatchOverGraph),
                                    kLeastBatchOverGraph, kMostBatchOverGraph);
  }
  LinkOptions& link = options.link;
  link.hits = 20;
  const Decoder decoder = choices.decoder.value_or(Decoder::kAuto);
  if (decoder != Decoder::kAuto && decoder != Decoder::kDot) return options;
  link.corrupt = Corrupt::kDst;
  link.links_per_draw = 1024;
  if (choices.loss == RankingLoss::kBpr) {
    link.regularise = light ? 1e-4 : 0;
  } else {
    link.temperature = 0.1;
    link.length_power = light ? 0.25 : 0;
  }
  return options;
}

TrainOptions LinksInTime() {
  return {.model = {.kind = ModelKind::kHistory, .fanout = {128}, .dropout = 0},
          .batch_size = 256,
          .lr = 0.01,
          .task = Task::kLink,
          .learned = {.dim = 64},
          .link = {.negatives = 256, .eval_links = 10'000, .hits = 20, .corrupt = Corrupt::kDst}};
}

}  // namespace

TrainOptions DefaultsFor(const DatasetInfo& info, const TrainChoices& choices) {
  const TaskInfo* const task = ChosenTask(info, choices.target);
  if (task != nullptr && task->links)
    return task->timed ? LinksInTime() : Recommender(task->train, choices);
  if (choices.model == ModelKind::kLightGcn)
    return Recommender(info.edges / (info.undirected ? 2 : 1), choices);
  if (!info.typed) return {};
  TrainOptions options{
      .model = {.fanout = {16, 16}, .hidden = 64, .dropout = 0.2, .layer_norm = true},
      .batch_size = 256};
  // The first hop leads from a labelled edge to its two ends.
  if (task != nullptr && !task->pairs_of.empty()) options.model.fanout = {1, 16, 16};
  return options;
}

}  // namespace sluice
