#include "engine/train/traffic.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/batch/codec.h"
#include "engine/device/replicas.h"
#include "engine/sample/sampler.h"
#include "engine/train/push_pull_step.h"
#include "storage/shards/shard_map.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

uint64_t VarintBytes(uint64_t value) { return CeilDiv(std::bit_width(value | 1), 7); }

struct Shape {
  uint64_t input_rows = 0;
  uint64_t keys = 0;
  uint64_t rows = 0;            // The first layer's destinations.
  uint64_t edges = 0;           // The edges into those destinations.
  uint64_t sums = 0;            // The sums that have a row, with the roots.
  uint64_t partial_sums = 0;    // The partial sums that the shards would send for those.
  uint64_t sampling_bytes = 0;  // Bytes to sample, if every node's edges were on another rank.
  uint64_t bytes_by_destination = 0;
  uint64_t bytes_by_source = 0;
  uint64_t pushed_bytes = 0;
};

void CountSums(const BatchInput& input, const ShardMap& map, EdgeKeys edge_keys, Shape& shape) {
  const size_t destinations = input.normalisers.size();
  shape.sums = shape.partial_sums = input.keys.size() - input.indptr[destinations];
  std::vector<size_t> last_seen(map.shards(), SIZE_MAX);
  for (size_t d = 0; d < destinations; ++d) {
    shape.sums += input.indptr[d] < input.indptr[d + 1] ? 1 : 0;
    for (size_t i = input.indptr[d]; i < input.indptr[d + 1]; ++i) {
      const uint32_t shard = map.Find(edge_keys.SourceOf(input.keys[i])).shard;
      shape.partial_sums += std::exchange(last_seen[shard], d) == d ? 0 : 1;
    }
  }
}

Shape Measure(const TrainingJob& job, uint32_t ranks) {
  const Graph& dataset = job.dataset;
  const uint64_t nodes = dataset.info().nodes;
  BatchSpec spec = job.SpecOf(Split::kTrain, RunKeys(job.options().seed).Batches(0));
  spec.shares = ranks;
  // Norms would change no size.
  for (HopSpec& hop : spec.hops) {
    if (hop.aggregation.has_norms()) hop.aggregation.rule = Aggregation::Rule::kSum;
  }
  Scanner scanner(job.resources,
                  ScanShape::Smallest(dataset.largest_column_bytes(), job.resources.io),
                  Caching::kNever);
  Sampler sampler(dataset, scanner, spec);
  std::vector<Batch> batches = sampler.SampleInnerHops({0, 1});
  sampler.SampleLastHop(batches);
  const Batch& batch = batches.front();
  const BatchInput& input = batch.input();

  Shape shape{.keys = input.keys.size()};
  const auto add_hop = [&](const BatchArray<uint32_t>& indptr, const HopSpec& hop) {
    if (hop.fanout == 0 && job.model().attends()) return;
    shape.rows = indptr.size() - 1;
    shape.edges = indptr[shape.rows];
    if (hop.fanout == 0) return;
    const uint64_t drawn = shape.edges - (hop.aggregation.own_edge() ? shape.rows : 0);
    shape.sampling_bytes += (shape.rows * (1 + VarintBytes(nodes / shape.rows * ranks))) +
                            (drawn * (VarintBytes(nodes * shape.rows / (drawn + shape.rows)) +
                                      (hop.aggregation.weights ? sizeof(float) : 0)));
  };
  for (size_t hop = 0; hop < spec.hops.size(); ++hop)
    add_hop(hop < batch.hops.size() ? batch.block(hop).indptr : input.indptr, spec.hops[hop]);
  const auto bytes_as = [&](BatchCodec::Form form) {
    return BatchCodec(dataset, spec, form).Bytes(batch);
  };
  shape.bytes_by_destination = bytes_as(BatchCodec::Form::kByDestination);
  shape.bytes_by_source = bytes_as(BatchCodec::Form::kBySource);
  shape.pushed_bytes = bytes_as(BatchCodec::Form::kFirstLayer);
  const EdgeKeys edge_keys(nodes);
  CountSums(input, ShardMap(job.resources.memory, dataset, ranks), edge_keys, shape);
  SortKeys(input.keys.span());
  shape.input_rows = edge_keys.CountSources(input.keys.span());
  return shape;
}

void Recommend(const TrainingJob& job, TrafficEstimate& estimate) {
  const uint64_t bytes = job.dataset.info().nodes * job.dataset.features().row_bytes();
  if (bytes <= job.resources.memory.limit() / 2) {
    estimate.recommended = "exact";
    estimate.reason = "the features fit each machine's memory, so only gradients need move";
    return;
  }
  uint64_t least = UINT64_MAX;
  for (const auto& [name, sent] : estimate.ways) {
    if (sent >= least || (name != "push-pull" && !name.starts_with("feature"))) continue;
    least = sent;
    estimate.recommended = name;
  }
  estimate.reason =
      fmt::format("of the ways that leave each machine only its {} of the features, it sends least",
                  FormatBytes(bytes / estimate.ranks));
}

}  // namespace

TrafficEstimate EstimateTraffic(const TrainingJob& job, uint32_t ranks) {
  const DatasetInfo& info = job.dataset.info();
  const Model& model = job.model();
  const Shape shape = Measure(job, ranks);
  TrafficEstimate estimate{.ranks = ranks,
                           .input_rows = shape.input_rows,
                           .first_layer_rows = shape.rows,
                           .first_layer_edges = shape.edges};
  const auto add = [&](std::string name, uint64_t bytes) {
    estimate.ways.push_back({std::move(name), bytes});
  };
  const uint64_t others = ranks - 1;
  const auto all_reduce = [&](uint64_t floats) { return 2 * others * floats * sizeof(float); };
  const uint64_t gradients = all_reduce(model.tensors().floats());
  const uint64_t steps = CeilDiv(info.train, job.options().batch_size);
  add("exact", gradients);
  if (job.config.averages()) {
    add("partition", 2 * gradients * info.parts / steps);
  } else if (info.parts > 0) {
    // Four ranks add up in two pairs. A round averages the weights and two moments.
    const uint64_t sum = gradients * (ranks == ReplicaCollectives::kUsualReplicas ? 2 : 1);
    const uint32_t round = job.options().sync_every;
    add("partition", round > 1 ? 3 * sum / round : sum);
  }

  const FeatureType type = model.InputLayout(job.options().precision).KeptType(info.feature_type);
  const uint64_t rows = shape.input_rows * ((uint64_t{info.feature_dim} * ElementBytes(type)) +
                                            VarintBytes(info.nodes / shape.input_rows));
  const auto sum_bytes = [&](uint64_t count) {
    const uint64_t gap = info.nodes * count / (shape.keys + count);
    const uint64_t factor = model.aggregation(0).has_edge_weights() ? sizeof(float) : 0;
    return (count * (1 + (info.feature_dim * sizeof(float)))) +
           (shape.keys * (VarintBytes(gap) + factor));
  };
  add("feature-rows", gradients + (ranks * rows));
  if (!model.attends()) add("feature-sums", gradients + (ranks * sum_bytes(shape.partial_sums)));
  add("batch-rows", gradients + (ranks * (shape.bytes_by_source + rows)));
  if (!model.attends())
    add("batch-sums", gradients + (ranks * (shape.bytes_by_destination + sum_bytes(shape.sums))));

  if (info.feature_dim >= ranks) {
    const std::vector<uint32_t> widths = model.PartialWidths();
    const uint64_t partials = shape.rows * std::reduce(widths.begin(), widths.end(), uint64_t{0});
    const uint64_t logits = model.attends() ? shape.input_rows * 2 * model.aggregation(0).heads : 0;
    add("push-pull", (others * shape.sampling_bytes) + (ranks * others * shape.pushed_bytes) +
                         (ranks * all_reduce(partials + (2 * logits))) +
                         all_reduce(ColumnSplit(model, 0, static_cast<int>(ranks)).shared_floats) +
                         (3 * gradients * CeilDiv(steps, kPushPullRoundSteps) / steps));
  }
  Recommend(job, estimate);
  return estimate;
}

}  // namespace sluice
