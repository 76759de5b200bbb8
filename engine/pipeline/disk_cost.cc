#include "engine/pipeline/disk_cost.h"

#include <algorithm>
#include <cmath>

#include "engine/pipeline/memory_shares.h"

namespace sluice {
namespace {

constexpr double kScatteredReadBytes = 7 * kBlockBytes;  // What a disk moves in the time of one.
constexpr double kElementsAKeyCosts = 1;                 // Each slice decodes every key again.

// The bytes for each of `batches` that share one scan of a file, and each want that many reads.
double Scanned(uint64_t file_bytes, uint64_t reads, uint64_t batches) {
  return std::min(Real(file_bytes) / Real(batches), Real(reads) * kScatteredReadBytes);
}

}  // namespace

DiskCost::DiskCost(const Graph& graph, const SampledJob& job)
    : degrees_(graph.edges().degrees),
      job_(job),
      features_(graph.features().bytes()),
      topology_(graph.adjacency().neighbours.bytes() + graph.adjacency().offsets.bytes()),
      packed_row_(uint64_t{job.input.dim} *
                  ElementBytes(job.input.KeptType(graph.features().float_type()))) {}

double DiskCost::Passed(uint64_t window, uint64_t lookahead) const {
  return Scanned(features_, job_.hops.back().keys(), window) + Sampled(window, lookahead);
}

double DiskCost::Sampled(uint64_t last_hops, uint64_t lookahead) const {
  double bytes = 0;
  for (const HopBound& hop : job_.hops)
    bytes +=
        Scanned(topology_, hop.destinations, &hop == &job_.hops.back() ? last_hops : lookahead);
  return bytes;
}

// A node is drawn about as often as it has edges.
double DiskCost::PackedWindow(uint64_t window) const {
  const double draws =
      Real(window * job_.hops.back().keys()) / Real(std::max<uint64_t>(degrees_.edges, 1));
  double rows = 1;
  for (size_t bits = 1; bits < degrees_.histogram.size(); ++bits)
    rows -= Real(degrees_.histogram[bits]) *
            std::expm1(-draws * std::ldexp(0.75, static_cast<int>(bits)));
  return rows * Real(packed_row_ + sizeof(NodeId));
}

uint64_t DiskCost::MostRows(uint64_t window) const {
  return std::min(degrees_.nodes, window * job_.hops.back().keys());
}
uint64_t DiskCost::MostRowBytes(uint64_t window) const {
  return BlockFile::BytesOnDisk(MostRows(window) * packed_row_);
}

uint64_t DiskCost::BatchesInPass(const PackingPlan& plan) const {
  const auto windows = static_cast<uint64_t>(Real(plan.scratch_bytes) / PackedWindow(plan.window));
  return std::min(job_.batches, plan.window * std::clamp<uint64_t>(windows, 1, plan.most_windows));
}

double DiskCost::Seconds(const PackingPlan& plan, DiskSpeed speed) const {
  const double packed = PackedWindow(plan.window) / Real(plan.window);
  const double read = packed + (Real(features_) / Real(BatchesInPass(plan))) +
                      Sampled(plan.sampled, plan.lookahead);
  return (read / speed.read) + (packed / speed.write);
}

// The slices are cut once for the job.
double DiskCost::Seconds(const SlicingPlan& plan, uint64_t round, uint64_t stored,
                         DiskSpeed speed) const {
  const double all = Real(job_.batches * job_.epochs);
  const uint64_t even = CeilDiv(job_.batches, CeilDiv(job_.batches, round));
  const double read = Real(stored) + (Real(sliced_bytes()) / Real(even)) + Sampled(even, even) +
                      (Real(features_) / all);
  const double written = Real(stored) + (Real(sliced_bytes()) / all);
  return ((read / speed.read) + (written / speed.write)) * (1 + (kElementsAKeyCosts / plan.width));
}

}  // namespace sluice
