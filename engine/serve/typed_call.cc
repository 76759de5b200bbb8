#include "engine/serve/typed_call.h"

#include <algorithm>
#include <bit>

#include "engine/rows/typed_rows.h"
#include "engine/sample/typed_footprint.h"
#include "engine/sample/typed_sampler.h"
#include "net/rpc/packing.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

TypedSampling SamplingOfChoice(const Graph& graph, const TypedChoice& choice) {
  const size_t sets = graph.edge_sets().size();
  const size_t hops = sets == 0 ? 1 : choice.fanouts.size() / sets;
  if (choice.task >= graph.tasks().size() || graph.tasks()[choice.task].info.links || hops == 0 ||
      hops > kMaxLayers || hops * sets != choice.fanouts.size()) {
    Unpacker::FailMalformed();
  }
  ModelOptions options{.fanout = std::vector(hops, 1)};
  options.temporal = choice.uniform ? Temporal::kUniform : Temporal::kLatest;
  for (size_t i = 0; i < choice.fanouts.size(); ++i)
    options.edge_fanouts[graph.edges(i % sets).name].push_back(choice.fanouts[i]);
  return TypedSampling::Of(graph, graph.tasks()[choice.task].set, options);
}

}  // namespace

TypedCall::TypedCall(const Graph& graph, const SampleCall& call) : graph_(graph) {
  if (!call.typed || call.split < 0 || call.split > static_cast<int>(Split::kTest) ||
      call.shares == 0 || call.shares > call.batch_size || call.batches.empty()) {
    Unpacker::FailMalformed();
  }
  sampling_ = SamplingOfChoice(graph, *call.typed);
  const TaskTable& task = graph.tasks()[call.typed->task];
  const auto split = static_cast<Split>(call.split);
  spec_ = {.seeds = task.split(split).stored.get(),
           .chosen = {0, task.split(split).rows},
           .batch_size = call.batch_size,
           .shares = call.shares,
           .shuffle = split == Split::kTrain,
           .labels = true,
           .key = std::bit_cast<RandomKey>(call.key),
           .batch_indices = call.batches,
           .typed = &sampling_,
           .task = &task,
           .keyed_by_batch = split == Split::kTrain};
  for (const uint64_t index : call.batches) {
    if (index / spec_.shares >= spec_.steps() || spec_.SeedsOf(index).size() == 0)
      Unpacker::FailMalformed();
  }
}

uint64_t TypedCall::BatchBytes() const {
  const uint64_t seeds = std::min(CeilDiv(spec_.batch_size, spec_.shares), spec_.chosen.size());
  const TypedFootprint batch(graph_, sampling_, {graph_, sampling_, seeds, spec_.task->info.timed},
                             spec_.task->label_bytes());
  return std::max(batch.peak(), batch.inner_peak + batch.inner_scratch);
}

std::vector<Batch> TypedCall::Sample(Scanner& scanner, uint64_t count) const {
  TypedSampler sampler(graph_, scanner, spec_);
  std::vector<Batch> batches = sampler.SampleInnerHops({0, count});
  sampler.SampleLastHop(batches);
  ReadTypedRows(scanner, graph_, batches);
  return batches;
}

}  // namespace sluice
