#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "engine/pipeline/loader.h"
#include "engine/pipeline/typed_plan.h"
#include "engine/rows/single_batch.h"
#include "tests/support/plain_tables.h"
#include "tests/support/sandbox.h"

namespace sluice::test {

inline constexpr uint64_t kRandomSchemas = 30;

// Random tables as a graph, and a random way to sample their training examples.
struct SampledTables {
  SampledTables(PlainTables plain, uint64_t seed, const SandboxOptions& options = {})
      : box(options),
        tables(std::move(plain)),
        graph(Store(tables, box.resources,
                    {.segments = 1 + (seed % 4), .id_bytes = seed % 5 == 0 ? 8U : 4U})),
        sampling(TypedSampling::Of(graph, tables.labelled, RandomModel(seed))),
        spec{.seeds = &graph.tasks()[0].splits[0].file(),
             .chosen = {0, tables.splits[0].size()},
             .batch_size = 7,
             .shuffle = true,
             .labels = true,
             .key = RandomKey(seed),
             .typed = &sampling,
             .task = graph.tasks().data(),
             .keyed_by_batch = seed % 3 > 0} {}

  // One schema in ten has lists that span several fences, and one in ten has no times.
  static PlainTables Tables(uint64_t seed) {
    return RandomTables({.seed = seed,
                         .hub = seed % 10 == 3 ? 5 * kTimesPerFence : 0,
                         .examples = 30,
                         .timed = seed % 10 != 9});
  }

  // Depends on the edge sets' names alone.
  ModelOptions RandomModel(uint64_t seed) const {
    RandomStream random(RandomKey(seed).With(1));
    const size_t hops = 1 + random.Below(3);
    const auto fanouts = [&](int least) {
      std::vector<int> all(hops);
      for (int& fanout : all) fanout = least + static_cast<int>(random.Below(5));
      if (hops < 3 && random.Below(6) == 0) all[random.Below(hops)] = kAllNeighbours;
      return all;
    };
    ModelOptions model{.fanout = fanouts(1)};
    model.temporal = random.Below(2) == 0 ? Temporal::kLatest : Temporal::kUniform;
    for (const PlainEdges& edges : tables.edges) {
      if (random.Below(4) == 0) model.edge_fanouts[edges.name] = fanouts(0);
    }
    return model;
  }

  TypedBounds Bounds() const { return {graph, sampling, spec.batch_size, tables.timed_task}; }

  TypedLoad Load() const {
    return {.sampling = sampling,
            .bounds = Bounds(),
            .label_bytes = sizeof(int32_t),
            .batches = spec.batches(),
            .batch_size = spec.batch_size};
  }

  BatchSpec SpecFor(std::span<const TimedNode> seeds) const {
    return {.chosen = {0, seeds.size()},
            .batch_size = static_cast<uint32_t>(seeds.size()),
            .key = spec.key,
            .typed = &sampling,
            .listed_at = seeds};
  }

  // Makes one batch, with no more memory than its footprint.
  Batch One(std::span<const TimedNode> seeds, const AppendedRow* new_row = nullptr) {
    const ScanShape shape = ScanShape::Smallest(graph.largest_column_bytes(), IoBackend::kAuto);
    const uint64_t footprint =
        shape.Footprint() +
        TypedBatchFootprint(graph, sampling,
                            TypedBounds(graph, sampling, seeds.size(), true, new_row != nullptr));
    const Reservation rest = box.memory.Reserve(box.memory.available() - footprint, "the rest");
    Scanner scanner(box.resources, shape, Caching::kNever);
    return MakeTypedBatch(scanner, graph, SpecFor(seeds), new_row);
  }

  // Runs an epoch with `spare` bytes more than the least that it needs.
  Profile Epoch(uint64_t spare, const std::function<void(const Batch&)>& visit) {
    const Devices devices = OpenCpu(box.resources);
    const uint64_t least = LeastTypedMemory(box.resources, graph, devices.list, Load()).host;
    const Reservation rest = box.memory.Reserve(box.memory.available() - least - spare, "the rest");
    const LoaderPlan plan = PlanTypedLoader(box.resources, graph, devices.list, Load());
    Profile profile;
    Loader(box.resources, graph, devices.list, plan)
        .Run(spec, 0, profile, [&](std::span<const Batch> group) { visit(group.front()); });
    return profile;
  }

  Sandbox box;
  PlainTables tables;
  Graph graph;
  TypedSampling sampling;
  BatchSpec spec;
};

}  // namespace sluice::test
