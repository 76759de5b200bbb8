// A device that samples a typed graph makes the CPU's batches, whatever it keeps.
#include <set>
#include <string>

#include "tests/engine/on_device/fetch.h"
#include "tests/engine/test_devices.h"
#include "tests/engine/typed_sampler/sampled_tables.h"

namespace sluice::test {
namespace {

using BatchBytes = std::vector<std::vector<std::byte>>;

// Each array that a consumer may read of a batch, after the edge set of each block.
BatchBytes BytesOfBatch(Device& device, const Batch& batch) {
  BatchBytes arrays;
  const auto add = [&](const auto& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    arrays.emplace_back(bytes.begin(), bytes.end());
  };
  for (const TypedHop& hop : batch.typed.hops) {
    std::vector<EdgeSetId> sets(hop.blocks.size());
    std::ranges::transform(hop.blocks, sets.begin(), &TypedBlock::set);
    add(sets);
  }
  add(batch.seeds.nodes.span());
  add(batch.seeds.times.span());
  add(batch.seeds.rows.span());
  add(batch.seeds.labels.span());
  add(batch.typed.unknown_seeds.span());
  ForEachDeviceArray(batch,
                     [&](const auto& array) { add(Fetch(device, array.placed(), array.size())); });
  return arrays;
}

std::vector<BatchBytes> BatchesOfTheCpu(SampledTables& job) {
  const Devices cpu = OpenCpu(job.box.resources);
  std::vector<BatchBytes> batches;
  job.Epoch(MiB(4),
            [&](const Batch& batch) { batches.push_back(BytesOfBatch(cpu.first(), batch)); });
  return batches;
}

// Runs the job from position `first`.
void ExpectTypedBatches(const SampledTables& job, const Devices& devices, const LoaderPlan& plan,
                        const std::vector<BatchBytes>& expected, uint64_t first = 0) {
  Profile profile;
  uint64_t next = first;
  Loader loader(job.box.resources, job.graph, devices.list, plan);
  loader.Run(job.spec, first, profile, [&](std::span<const Batch> group) {
    for (size_t i = 0; i < group.size() && !testing::Test::HasFailure(); ++i, ++next) {
      const BatchBytes arrays = BytesOfBatch(*devices.list[i], group[i]);
      ASSERT_EQ(group[i].index, next);
      ASSERT_EQ(arrays.size(), expected.at(next).size()) << "batch " << next;
      for (size_t array = 0; array < arrays.size(); ++array)
        ASSERT_EQ(arrays[array], expected[next][array]) << "batch " << next << ", array " << array;
    }
  });
  EXPECT_EQ(next, expected.size());
}

class TypedDeviceSampling : public OnHardware {
 protected:
  Devices Open(const SampledTables& job, size_t count = 1, uint64_t budget = MiB(64)) const {
    return Opener({GetParam(), count, budget})(job.box.resources);
  }
};

TEST_P(TypedDeviceSampling, GivesTheBatchesOfTheCpuFromKeptOrPagedColumns) {
  for (uint64_t seed = 0; seed < kRandomSchemas && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SampledTables job(SampledTables::Tables(seed), seed);
    if (seed % 7 == 1) {  // Every node at one time, as in a prediction.
      job.spec = {.chosen = {0, job.graph.nodes(job.tables.labelled).count},
                  .batch_size = job.spec.batch_size,
                  .typed = &job.sampling,
                  .at = 12 * kOneDay};
    }
    const Devices devices = Open(job, Several(1 + (seed % 3)));
    job.spec.shares = devices.list.size();
    job.spec.own = {0, devices.list.size()};
    const std::vector<BatchBytes> expected = BatchesOfTheCpu(job);
    LoaderPlan plan = PlanTypedLoader(job.box.resources, job.graph, devices.list, job.Load());
    ASSERT_TRUE(plan.summary.device_lists);
    ExpectTypedBatches(job, devices, plan, expected);

    // Slabs cut through lists, windows through lookaheads, and the epoch starts at its second step.
    DevicePlan paged = plan.device.value_or(DevicePlan());
    paged.kept_columns.resize(seed % 2 == 0 ? 0 : paged.kept_columns.size() / 2);
    paged.slab_bytes = seed % 10 == 3 ? 4099 : 403;
    paged.lookahead = 3;
    paged.window_bytes /= 1 + (seed % 8);
    plan.device = paged;
    ExpectTypedBatches(job, devices, plan, expected, devices.list.size());
  }
}

// The host has only what it is given, and so has the device: going beyond either would throw.
TEST_P(TypedDeviceSampling, KeepsWithinEveryBudgetFromTheLeast) {
  SampledTables job(RandomTables({.seed = 2, .nodes = 8000, .examples = 100}), 2);
  job.sampling = TypedSampling::Of(job.graph, job.tables.labelled, {.fanout = {6, 6}});
  const std::vector<BatchBytes> expected = BatchesOfTheCpu(job);
  const Resources& resources = job.box.resources;
  const LeastTypedMemory least(resources, job.graph, Open(job).list, job.Load());
  std::set<std::string> plans;
  for (const uint64_t spare : {uint64_t{0}, KiB(900), MiB(64)}) {
    const Reservation rest =
        resources.memory.Reserve(resources.memory.available() - least.host - spare, "the rest");
    for (uint64_t budget = least.device; budget < MiB(32) && !HasFailure(); budget *= 2) {
      SCOPED_TRACE(testing::Message() << spare << " spare, " << budget << " on the device");
      const Devices devices = Open(job, 1, budget);
      const LoaderPlan plan = PlanTypedLoader(resources, job.graph, devices.list, job.Load());
      const bool pages = plan.device.value_or(DevicePlan()).slab_bytes > 0;
      plans.insert(pages ? "paged" : (plan.summary.device_samples ? "kept" : "host"));
      const Reservation unplanned = devices.first().memory().Reserve(plan.spare_device_bytes, "");
      ExpectTypedBatches(job, devices, plan, expected);
    }
  }
  EXPECT_THAT(plans, testing::ElementsAre("host", "kept", "paged"));
}

TEST_P(TypedDeviceSampling, RefusesListsThatAreLongerThanTheManifestSays) {
  const SampledTables job(SampledTables::Tables(1), 1);
  const Graph& sound = job.graph;
  std::vector<EdgeSet> edges(sound.edge_sets().begin(), sound.edge_sets().end());
  for (EdgeSet& set : edges) set.degrees.max = 1;
  const Graph graph("shop", sound.info(), {sound.node_sets().begin(), sound.node_sets().end()},
                    std::move(edges), {sound.tasks().begin(), sound.tasks().end()},
                    sound.latest_time());
  const Devices devices = Open(job);
  const LoaderPlan plan = PlanTypedLoader(job.box.resources, graph, devices.list, job.Load());
  Loader loader(job.box.resources, graph, devices.list, plan);
  Profile profile;
  EXPECT_THAT([&] { loader.Run(job.spec, 0, profile, [](std::span<const Batch>) {}); },
              FailsWith(ErrorKind::kDamaged, "shop: is damaged: its edges have a value"));
}

INSTANTIATE_TEST_SUITE_P(, TypedDeviceSampling,
                         testing::Values(Hardware::kEmulated, Hardware::kGpu), NameOf);

}  // namespace
}  // namespace sluice::test
