// Plans are compared by the disks' seconds for one batch. In packing, a larger window repeats fewer
// rows in the scratch files, and leaves less memory to sample in, so that the topology is scanned
// more often. In slicing, narrower slices make longer rounds, and cost the processor more.
#include "engine/pipeline/scratch_plan.h"

#include <algorithm>
#include <cmath>

#include "engine/rows/packed_source.h"
#include "engine/rows/sliced_source.h"
#include "storage/base/machine.h"
#include "storage/format/block_stream.h"
#include "storage/scan/disk_probe.h"

namespace sluice {
namespace {

constexpr uint64_t kProbeBytes = MiB(128);
// A job whose passes read less than this is over before measuring and packing would pay.
constexpr double kLeastPassedBytes = GiB(4);
constexpr double kScatteredReadBytes = 7 * kBlockBytes;  // What a disk moves in the time of one.
constexpr uint64_t kMostWindows = 128;
constexpr uint64_t kFilesForWindow = 6 + 6 + 4;  // In each of two rounds, and sampled for a third.
constexpr uint64_t kMostBufferBytes = MiB(2);
// More scratch space is not taken once the pass is this small a share of what it packs.
constexpr double kSmallPass = 0.25;

// Scratch files also cost the processor copies, and wear the disk.
constexpr double kLeastGain = 1.25;

constexpr uint32_t kLeastSliceColumns = 16;  // Their sums fill a cache line.
constexpr uint32_t kMostSlices = 32;
constexpr uint64_t kFilesForBatch = 2 + 2;  // In each of two rounds.
constexpr uint64_t kBatchBufferShare = 8;   // Of a slice of its sums.
constexpr double kColumnsAKeyCosts = 2;
// Compute waits for the first round, and the disk for the last.
constexpr uint64_t kLeastRounds = 4;
constexpr uint64_t kShortRound = 16;

double Real(uint64_t count) { return static_cast<double>(count); }

class CostModel {
 public:
  CostModel(const Graph& dataset, const SampledJob& job)
      : degrees_(dataset.edges().degrees),
        job_(job),
        features_(dataset.features().file().bytes()),
        topology_((dataset.info().edges * dataset.id_bytes()) +
                  (dataset.info().nodes * sizeof(uint64_t))),
        packed_row_(uint64_t{job.input.dim} *
                    ElementBytes(job.input.KeptType(dataset.info().feature_type))) {}

  // The bytes that are read for each batch, with those windows and that lookahead.
  double Passed(uint64_t window, uint64_t lookahead) const {
    return Scanned(features_, job_.hops.back().keys(), window) + Sampled(window, lookahead);
  }

  double Sampled(uint64_t last_hops, uint64_t lookahead) const {
    double bytes = 0;
    for (const HopBound& hop : job_.hops)
      bytes +=
          Scanned(topology_, hop.destinations, &hop == &job_.hops.back() ? last_hops : lookahead);
    return bytes;
  }

  // A node is drawn about as often as it has edges.
  double PackedWindow(uint64_t window) const {
    const double draws =
        Real(window * job_.hops.back().keys()) / Real(std::max<uint64_t>(degrees_.edges, 1));
    double rows = 1;
    for (size_t bits = 1; bits < degrees_.histogram.size(); ++bits)
      rows -= Real(degrees_.histogram[bits]) *
              std::expm1(-draws * std::ldexp(0.75, static_cast<int>(bits)));
    return rows * Real(packed_row_ + sizeof(NodeId));
  }

  uint64_t MostRows(uint64_t window) const {
    return std::min(degrees_.nodes, window * job_.hops.back().keys());
  }
  uint64_t MostRowBytes(uint64_t window) const {
    return BlockFile::BytesOnDisk(MostRows(window) * packed_row_);
  }

  uint64_t BatchesInPass(const PackingPlan& plan) const {
    const auto windows =
        static_cast<uint64_t>(Real(plan.scratch_bytes) / PackedWindow(plan.window));
    return std::min(job_.batches,
                    plan.window * std::clamp<uint64_t>(windows, 1, plan.most_windows));
  }

  double Seconds(const PackingPlan& plan, DiskSpeed speed) const {
    const double packed = PackedWindow(plan.window) / Real(plan.window);
    const double read = packed + (Real(features_) / Real(BatchesInPass(plan))) +
                        Sampled(plan.sampled, plan.lookahead);
    return (read / speed.read) + (packed / speed.write);
  }

  uint64_t SlicedBytes() const { return degrees_.nodes * packed_row_; }

  // The slices are cut once for the job. Each batch has a file of `stored` bytes.
  double Seconds(const SlicingPlan& plan, uint64_t round, uint64_t stored, DiskSpeed speed) const {
    const double all = Real(job_.batches * job_.epochs);
    const uint64_t even = CeilDiv(job_.batches, CeilDiv(job_.batches, round));
    const double read = Real(stored) + (Real(SlicedBytes()) / Real(even)) + Sampled(even, even) +
                        (Real(features_) / all);
    const double written = Real(stored) + (Real(SlicedBytes()) / all);
    return ((read / speed.read) + (written / speed.write)) *
           (1 + (kColumnsAKeyCosts / plan.columns));
  }

  uint64_t features() const { return features_; }

 private:
  static double Scanned(uint64_t file_bytes, uint64_t reads, uint64_t batches) {
    return std::min(Real(file_bytes) / Real(batches), Real(reads) * kScatteredReadBytes);
  }

  const Degrees& degrees_;
  const SampledJob& job_;
  uint64_t features_;
  uint64_t topology_;
  uint64_t packed_row_;
};

struct Candidate {
  double Seconds(const CostModel& model, DiskSpeed speed) const {
    return packing ? model.Seconds(*packing, speed)
                   : model.Seconds(slicing, batches, stored, speed);
  }

  std::optional<PackingPlan> packing;
  SlicingPlan slicing;
  uint64_t batches = 0;  // In a pass.
  uint64_t stored = 0;   // For each of them, if they are sliced.
  uint64_t scratch_bytes = 0;
};

uint64_t BufferBytesFor(uint64_t memory) {
  return std::clamp(std::bit_floor(memory / 512), KiB(64), kMostBufferBytes);
}

// For each width of slice, and each length of round that fits.
void AddSlicings(const CostModel& model, const DatasetInfo& info, const SampledJob& job,
                 const BatchBounds& batch, const LoaderPlan& plan, uint64_t memory,
                 std::vector<Candidate>& plans) {
  const uint64_t in_use = plan.group * job.held;
  const HopBound& hop = job.hops.back();
  const uint64_t stored =
      SlicedSource::ScratchBytes(info, plan.input, batch.cost, hop.destinations);
  const uint64_t sliced =
      BlockFile::BytesOnDisk(model.SlicedBytes() + (kMostSlices * 2 * kBlockBytes));
  const uint64_t room = job.scratch_bytes - plan.summary.scratch_bytes;
  if (sliced > room) return;
  // The round before is being read while one is written, so they need not both fit whole.
  const uint64_t most_stored = (room - sliced) / stored * 3 / 4;
  SlicingPlan one{.batch_bytes = batch.cost.inner + batch.cost.rows,
                  .buffer_bytes = BufferBytesFor(memory)};
  // The next group is put together while one is in use, if that costs little.
  const uint64_t doubled = in_use + plan.group;
  one.delivered = doubled * one.batch_bytes <= plan.window_bytes / 4 ? doubled : in_use;
  for (uint32_t slices = 2; slices <= kMostSlices; slices *= 2) {
    one.columns = RoundUp(CeilDiv(info.feature_dim, slices), kLeastSliceColumns);
    if (one.columns >= info.feature_dim) continue;
    // The other half of the limit is for the rest of the process.
    const uint64_t files = std::max<uint64_t>(MostOpenFiles() / 2, 2 * slices) - (2 * slices);
    const uint64_t longest = std::min({std::max(job.batches / kLeastRounds, kShortRound),
                                       job.batches, kMaxWindowBatches, files / kFilesForBatch});
    one.batch_buffer_bytes = std::clamp(
        std::bit_floor(hop.destinations * one.columns * sizeof(float) / kBatchBufferShare),
        kLeastStreamBuffer, kMostBufferBytes);
    one.each_bytes =
        std::max(SlicedSource::RoundBytes(one, batch.cost, hop), batch.lookahead_bytes);
    const uint64_t fixed = (one.delivered * one.batch_bytes) + SlicedSource::Footprint(info, one);
    for (uint64_t round = 2; round <= std::min(longest, most_stored); ++round) {
      one.round_bytes = round * one.each_bytes;
      if (fixed + one.round_bytes > memory) break;
      // Batches can be much smaller than their bounds.
      one.most_batches = std::min({2 * round, longest, most_stored});
      one.scratch_bytes = std::min(room - sliced, 2 * one.most_batches * stored);
      plans.push_back({.slicing = one,
                       .batches = round,
                       .stored = stored,
                       .scratch_bytes = sliced + one.scratch_bytes});
    }
  }
}

// For each size of window that fits, and each division of what it leaves.
void AddPackings(const CostModel& model, const SampledJob& job, const BatchBounds& batch,
                 const LoaderPlan& plan, uint64_t memory, std::vector<Candidate>& plans) {
  const uint64_t sample = batch.cost.inner + batch.cost.last_hop;
  const uint64_t buffer = BufferBytesFor(memory);
  const uint64_t most_window = std::min(plan.window_bytes / plan.most_claimed, job.batches / 2);
  const uint64_t most_open = std::max<uint64_t>(
      2, MostWithin(std::min(kMostWindows, MostOpenFiles() / 2 / kFilesForWindow), memory / 2,
                    [&](uint64_t count) {
                      return PackedSource::Footprint(
                          plan.scan, {.most_windows = count, .buffer_bytes = buffer});
                    }));
  for (uint64_t window = plan.group; window <= most_window; window += plan.group) {
    const uint64_t useful = std::min(CeilDiv(job.batches, window), most_open);
    const double wanted =
        std::min(Real(model.features()) / kSmallPass, Real(useful) * model.PackedWindow(window));
    PackingPlan one{.window = window, .buffer_bytes = buffer};
    for (one.sampled = window;
         one.sampled <
         std::min({job.batches, kMaxWindowBatches, (most_open - 1) * window}) + window;
         one.sampled += window) {
      one.sample_bytes = one.sampled / window *
                         PackedWindow::MostSampleBytes(window * sample, model.MostRows(window));
      const uint64_t least = model.MostRowBytes(window) + one.sample_bytes;
      one.scratch_bytes = std::min(job.scratch_bytes - plan.summary.scratch_bytes,
                                   least + static_cast<uint64_t>(wanted));
      one.most_windows = std::min(useful, 2 + static_cast<uint64_t>(1.25 * Real(one.scratch_bytes) /
                                                                    model.PackedWindow(window)));
      const uint64_t taken = (window * plan.most_claimed) + (one.sampled * sample) +
                             PackedSource::Footprint(plan.scan, one);
      if (one.scratch_bytes < least || taken + batch.lookahead_bytes > memory) break;
      one.lookahead =
          std::min({(memory - taken) / batch.lookahead_bytes, job.batches, kMaxWindowBatches});
      plans.push_back({.packing = one,
                       .batches = model.BatchesInPass(one),
                       .scratch_bytes = one.scratch_bytes});
    }
  }
}

}  // namespace

void ConsiderScratch(const Resources& resources, const Graph& dataset, const SampledJob& job,
                     const BatchBounds& batch, LoaderPlan& plan) {
  Plan& summary = plan.summary;
  if (job.read_plan == ReadPlan::kPasses || summary.passes <= kLeastPackedPasses) return;
  const bool automatic = job.read_plan == ReadPlan::kAuto;
  if (automatic && IsInMemory(resources.scratch.folder())) return;
  const CostModel model(dataset, job);
  const uint64_t memory = plan.window_bytes + (plan.lookahead * batch.lookahead_bytes);
  std::vector<Candidate> plans;
  const bool has_room = job.scratch_bytes > summary.scratch_bytes;
  if (has_room && job.read_plan != ReadPlan::kSliced)
    AddPackings(model, job, batch, plan, memory, plans);
  if (has_room && job.read_plan != ReadPlan::kPacked)
    AddSlicings(model, dataset.info(), job, batch, plan, memory, plans);
  if (plans.empty() && !automatic) {
    resources.monitor.NoticeOnce(fmt::format(
        "--read-plan {} has too little memory or scratch space, so each window makes a pass",
        Name(job.read_plan)));
  }
  if (plans.empty()) return;
  const auto best = [&](DiskSpeed speed) {
    return std::ranges::min(plans, {},
                            [&](const Candidate& one) { return one.Seconds(model, speed); });
  };
  DiskSpeed speed{1, 1};
  if (automatic) {
    // The disks are measured only if scratch files would win with writes as fast as reads.
    const double passed = model.Passed(summary.window_batches, plan.lookahead);
    const auto wins = [&] {
      return kLeastGain * best(speed).Seconds(model, speed) < passed / speed.read;
    };
    if (passed * Real(job.batches * job.epochs) < kLeastPassedBytes || !wins()) return;
    try {
      speed = MeasureDisks(resources, dataset.features().file(),
                           std::min(kProbeBytes, best(speed).scratch_bytes), memory);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kSystem) throw;
      resources.monitor.NoticeOnce(
          fmt::format("{}; a --scratch that works may be faster", error.what()));
      return;
    }
    summary.read_bytes_per_second = speed.read;
    summary.write_bytes_per_second = speed.write;
    if (!wins()) return;
  }
  const Candidate chosen = best(speed);
  plan.packing = chosen.packing;
  if (!chosen.packing) {
    plan.slicing = chosen.slicing;
    summary.slices = CeilDiv(job.input.dim, chosen.slicing.columns);
  }
  summary.window_batches = chosen.packing ? chosen.packing->window : chosen.batches;
  summary.packed_batches = chosen.batches;
  summary.passes = CeilDiv(job.batches, summary.packed_batches);
  summary.scratch_bytes += chosen.scratch_bytes;
}

}  // namespace sluice
