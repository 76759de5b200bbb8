// Plans are compared by the disks' seconds for one batch. In packing, a larger window repeats fewer
// rows in the scratch files, and leaves less memory to sample in, so that the topology is scanned
// more often. In slicing, narrower slices make longer rounds, and cost the processor more.
#include "engine/pipeline/scratch_plan.h"

#include <algorithm>
#include <cmath>

#include "engine/pipeline/disk_cost.h"
#include "storage/base/machine.h"
#include "storage/format/block_stream.h"
#include "storage/scan/disk_probe.h"

namespace sluice {
namespace {

constexpr uint64_t kProbeBytes = MiB(192);
// A job whose passes read less than this is over before measuring and packing would pay.
constexpr double kLeastPassedBytes = GiB(4);
constexpr uint64_t kMostWindows = 128;
constexpr uint64_t kFilesForWindow =
    6 + 6 + 4;  // Descriptors: two rounds, and samples for a third.
constexpr uint64_t kMostBufferBytes = MiB(2);
// More scratch space is not taken once the pass is this small a share of what it packs.
constexpr double kSmallPass = 0.25;

// Without a limit, scratch files leave a fifth of the free space, and at least half of it up to
// this.
constexpr uint64_t kLeftFreeBytes = GiB(4);

// Scratch files also cost the processor copies, and wear the disk.
constexpr double kLeastGain = 1.25;
// What one core checks of the blocks that are read. In a job, that time is taken from compute.
constexpr double kCheckedBytesPerSecond = 8e9;

constexpr uint32_t kLeastSliceWidth = 16;  // Their sums fill a cache line.
constexpr uint32_t kMostSlices = 32;
constexpr uint64_t kFilesForBatch = 2 + 2;  // Descriptors, in each of two rounds.
constexpr uint64_t kBatchBufferShare = 8;  // A batch's buffer is this share of a slice of its sums.
// Compute waits for the first round, and the disk for the last.
constexpr uint64_t kLeastRounds = 4;
constexpr uint64_t kShortRound = 16;

// What the machine leaves for scratch files, beside SampledJob::scratch_bytes.
struct Room {
  uint64_t memory = 0;                    // Memory for batches and for the files' buffers.
  uint64_t open_files = MostOpenFiles();  // The limit on the process's descriptors.
  bool on_disk = false;                   // The scratch folder is not in memory.
};

struct Candidate {
  double Seconds(const DiskCost& model, DiskSpeed speed) const {
    return packing ? model.Seconds(*packing, speed)
                   : model.Seconds(slicing, batches, stored, speed);
  }

  std::optional<PackingPlan> packing;
  SlicingPlan slicing;
  uint64_t batches = 0;  // Batches in a round.
  uint64_t stored = 0;   // The bytes of each batch's file, with slicing.
  uint64_t scratch_bytes = 0;
};

uint64_t BufferBytesFor(uint64_t memory) {
  return std::clamp(std::bit_floor(memory / 512), KiB(64), kMostBufferBytes);
}

// Adds a candidate for each width of slice, and each length of round that fits.
void AddSlicings(const DiskCost& model, const Column& features, const SampledJob& job,
                 const BatchCost& cost, const LoaderPlan& plan, const Room& machine,
                 std::vector<Candidate>& plans) {
  const uint64_t memory = machine.memory;
  const uint64_t in_use = plan.window.group * job.held;
  const HopBound& hop = job.hops.back();
  const uint64_t stored =
      SlicedSource::ScratchBytes(features, plan.window.input, cost, hop.destinations);
  const uint64_t sliced =
      BlockFile::BytesOnDisk(model.sliced_bytes() + (kMostSlices * 2 * kBlockBytes));
  const uint64_t room = job.scratch_bytes - plan.summary.scratch_bytes;
  if (sliced > room) return;
  // The round before is being read while one is written, so they need not both fit whole.
  const uint64_t most_stored = (room - sliced) / stored * 3 / 4;
  SlicingPlan one{.batch_bytes = cost.inner + cost.sums, .buffer_bytes = BufferBytesFor(memory)};
  // The next group is put together while one is in use, if that costs little.
  const uint64_t doubled = in_use + plan.window.group;
  one.delivered = doubled * one.batch_bytes <= plan.window.bytes / 4 ? doubled : in_use;
  if (one.delivered * one.batch_bytes > plan.window.bytes) return;
  for (uint32_t slices = 2; slices <= kMostSlices; slices *= 2) {
    one.width = RoundUp(CeilDiv(features.width, slices), kLeastSliceWidth);
    if (one.width >= features.width) continue;
    // The other half of the limit is for the rest of the process.
    const uint64_t files = std::max<uint64_t>(machine.open_files / 2, 2 * slices) - (2 * slices);
    const uint64_t longest = std::min({std::max(job.batches / kLeastRounds, kShortRound),
                                       job.batches, kMaxWindowBatches, files / kFilesForBatch});
    one.batch_buffer_bytes =
        std::clamp(std::bit_floor(hop.destinations * one.width * sizeof(float) / kBatchBufferShare),
                   kLeastStreamBuffer, kMostBufferBytes);
    one.each_bytes = std::max(SlicedSource::RoundBytes(one, cost, hop), plan.lookahead_bytes);
    const uint64_t fixed =
        (one.delivered * one.batch_bytes) + SlicedSource::Footprint(features.width, one);
    for (uint64_t round = 2; round <= std::min(longest, most_stored); ++round) {
      one.round_bytes = round * one.each_bytes;
      if (fixed + one.round_bytes > memory) break;
      // Batches can be much smaller than their bounds.
      one.most_batches = std::min({2 * round, longest, most_stored});
      one.scratch_bytes = std::min(room - sliced, 2 * one.most_batches * stored);
      one.reuses_files = one.scratch_bytes == 2 * one.most_batches * stored;
      plans.push_back({.slicing = one,
                       .batches = round,
                       .stored = stored,
                       .scratch_bytes = sliced + one.scratch_bytes});
    }
  }
}

// Adds a candidate for each size of window that fits, and each division of what it leaves.
void AddPackings(const DiskCost& model, const SampledJob& job, const BatchCost& cost,
                 const LoaderPlan& plan, const Room& machine, std::vector<Candidate>& plans) {
  const uint64_t memory = machine.memory;
  const uint64_t sample = cost.inner + cost.last_hop;
  const uint64_t buffer = BufferBytesFor(memory);
  const uint64_t still_held = (job.held - 1) * plan.window.group;
  const uint64_t most_window =
      std::min(std::max(plan.window.capacity(), still_held) - still_held, job.batches / 2);
  const uint64_t most_open = std::max<uint64_t>(
      2, MostWithin(std::min(kMostWindows, machine.open_files / 2 / kFilesForWindow), memory / 2,
                    [&](uint64_t count) {
                      return PackedSource::Footprint(
                          {.most_windows = count, .buffer_bytes = buffer, .scan = plan.scan});
                    }));
  for (uint64_t window = plan.window.group; window <= most_window; window += plan.window.group) {
    const uint64_t useful = std::min(CeilDiv(job.batches, window), most_open);
    const double wanted = std::min(static_cast<double>(model.feature_bytes()) / kSmallPass,
                                   static_cast<double>(useful) * model.PackedWindow(window));
    PackingPlan one{.window = window,
                    .delivered = window + still_held,
                    .buffer_bytes = buffer,
                    .scan = plan.scan};
    for (one.sampled = window;
         one.sampled <
         std::min({job.batches, kMaxWindowBatches, (most_open - 1) * window}) + window;
         one.sampled += window) {
      one.sample_bytes = one.sampled / window *
                         PackedWindow::MostSampleBytes(window * sample, model.MostRows(window));
      const uint64_t least = model.MostRowBytes(window) + one.sample_bytes;
      one.scratch_bytes = std::min(job.scratch_bytes - plan.summary.scratch_bytes,
                                   least + static_cast<uint64_t>(wanted));
      one.most_windows =
          std::min(useful, 2 + static_cast<uint64_t>(1.25 * static_cast<double>(one.scratch_bytes) /
                                                     model.PackedWindow(window)));
      const uint64_t taken = (one.delivered * plan.window.batch_bytes) + (one.sampled * sample) +
                             PackedSource::Footprint(one);
      if (one.scratch_bytes < least || taken + plan.lookahead_bytes > memory) break;
      one.lookahead =
          std::min({(memory - taken) / plan.lookahead_bytes, job.batches, kMaxWindowBatches});
      plans.push_back({.packing = one,
                       .batches = model.BatchesInPass(one),
                       .scratch_bytes = one.scratch_bytes});
    }
  }
}

// Whether the plan makes passes over this machine's disk, and takes all its rows from them.
bool MakesPasses(const LoaderPlan& plan) {
  return plan.summary.passes > 0 && plan.reads_features && !plan.window.pulls;
}

Room RoomOf(const Resources& resources, const LoaderPlan& plan) {
  return {.memory = plan.window.bytes + (plan.window.lookahead * plan.lookahead_bytes),
          .on_disk = !IsInMemory(resources.scratch.folder())};
}

void Choose(const Resources& resources, const Graph& graph, const SampledJob& job,
            const Room& machine, const BlockFile& probed, LoaderPlan& plan) {
  Plan& summary = plan.summary;
  plan.scratch.window = summary.window_batches;
  if (job.read_plan == ReadPlan::kPasses || !plan.scratch.Pays(job.batches)) return;
  const bool automatic = job.read_plan == ReadPlan::kAuto;
  if (automatic && !machine.on_disk) return;
  const DiskCost model(graph, job);
  const BatchCost cost(plan.window.inner_bytes, job.hops.back(), plan.window);
  std::vector<Candidate> plans;
  const bool has_room = job.scratch_bytes > summary.scratch_bytes;
  if (has_room && job.read_plan != ReadPlan::kSliced)
    AddPackings(model, job, cost, plan, machine, plans);
  if (has_room && job.read_plan != ReadPlan::kPacked)
    AddSlicings(model, graph.features(), job, cost, plan, machine, plans);
  if (plans.empty()) return;
  const auto best = [&](DiskSpeed speed) {
    return std::ranges::min(plans, {},
                            [&](const Candidate& one) { return one.Seconds(model, speed); });
  };
  DiskSpeed speed{1, 1};
  if (automatic) {
    // The disks are measured only if scratch files would win with writes as fast as reads.
    const double passed = model.Passed(summary.window_batches, plan.window.lookahead);
    const auto wins = [&] {
      return kLeastGain * best(speed).Seconds(model, speed) < passed / speed.read;
    };
    if (passed * static_cast<double>(job.batches * job.epochs) < kLeastPassedBytes || !wins())
      return;
    try {
      speed = MeasureDisks(resources, probed, std::min(kProbeBytes, best(speed).scratch_bytes),
                           machine.memory);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kSystem) throw;
      resources.monitor.NoticeOnce(
          fmt::format("{}; a --scratch that works may be faster", error.what()));
      return;
    }
    summary.read_bytes_per_second = speed.read;
    summary.write_bytes_per_second = speed.write;
    speed.read = 1 / ((1 / speed.read) + (1 / (kCheckedBytesPerSecond * resources.pool.threads())));
    if (!wins()) return;
  }
  const Candidate chosen = best(speed);
  plan.scratch.packing = chosen.packing;
  if (!chosen.packing) {
    plan.scratch.slicing = chosen.slicing;
    summary.slices = CeilDiv(job.input.dim, chosen.slicing.width);
  }
  summary.window_batches = chosen.packing ? chosen.packing->window : chosen.batches;
  summary.packed_batches = chosen.batches;
  summary.passes = CeilDiv(job.batches, summary.packed_batches);
  summary.scratch_bytes += chosen.scratch_bytes;
}

// Tells the user if scratch files were asked for, would serve, and have no room.
void NoteFallback(const Resources& resources, const SampledJob& job, const ScratchPlan& plan) {
  const bool asked = job.read_plan == ReadPlan::kPacked || job.read_plan == ReadPlan::kSliced;
  if (!asked || plan.packing || plan.slicing || !plan.Pays(job.batches)) return;
  resources.monitor.NoticeOnce(fmt::format(
      "--read-plan {} has too little memory or scratch space, so each window makes a pass",
      Name(job.read_plan)));
}

}  // namespace

uint64_t RoomToPack(const Resources& resources, uint64_t others, int sharing) {
  const uint64_t free = FreeSpaceFor(resources.fs, resources.scratch.folder()) / sharing;
  const uint64_t allowed = resources.scratch.Room();
  const uint64_t left_free = std::max(free / 5, std::min(free / 2, kLeftFreeBytes));
  const uint64_t room = allowed <= free / 10 * 9 ? allowed : free - left_free;
  return room - std::min(room, others);
}

void ConsiderScratch(const Resources& resources, const Graph& graph, const SampledJob& job,
                     LoaderPlan& plan) {
  // Features that are only being planned for cannot be measured.
  if (!MakesPasses(plan) || !graph.features().readable()) return;
  Choose(resources, graph, job, RoomOf(resources, plan), graph.features().file(), plan);
  NoteFallback(resources, job, plan.scratch);
}

void ConsiderScratch(const Resources& resources, const Graph& graph, SampledJob job,
                     const BlockFile& probed, Channel& ranks, LoaderPlan& plan) {
  if (ranks.Least(MakesPasses(plan) ? 1 : 0) == 0) return;
  const Room own = RoomOf(resources, plan);
  const Room least{ranks.Least(own.memory), ranks.Least(own.open_files),
                   ranks.Least(own.on_disk ? 1 : 0) == 1};
  ranks.Broadcast(std::as_writable_bytes(std::span(&job.read_plan, 1)), 0);
  job.scratch_bytes = ranks.Least(job.scratch_bytes);
  LoaderPlan shared = plan;
  shared.window.bytes = ranks.Least(plan.window.bytes);
  const int widest = ranks.size() - 1;
  if (ranks.rank() == widest) Choose(resources, graph, job, least, probed, shared);
  ranks.Broadcast(std::as_writable_bytes(std::span(&shared.scratch, 1)), widest);
  ranks.Broadcast(std::as_writable_bytes(std::span(&shared.summary, 1)), widest);
  plan.scratch = shared.scratch;
  if (ranks.rank() == 0) NoteFallback(resources, job, plan.scratch);
  if (!plan.scratch.packing && !plan.scratch.slicing) return;
  shared.summary.minimum_memory = plan.summary.minimum_memory;
  plan.summary = shared.summary;
}

}  // namespace sluice
