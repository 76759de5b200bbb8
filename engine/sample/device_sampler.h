// Neighbour sampling on a device. It makes the batches that Sampler makes, to the bit.
//
// The host chooses the seeds and reads their labels, and sends only the distinct seeds. The device
// takes a lookahead of batches through their inner hops. The model needs each block's size, so the
// host reads those, once for the lookahead and long after they were made:
//
//   sampler.Start(indices);
//   ...  // Train on the lookahead before.
//   Lookahead ahead = sampler.Finish();
//   LastHops window = sampler.SampleLastHop(ahead, {0, 8});   // Its sizes stay on the device.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "engine/device/late_read.h"
#include "engine/sample/device_hops.h"
#include "storage/scan/scanner.h"

namespace sluice {

class DeviceSampler {
 public:
  // Batches that are through their inner hops. Their arrays are in the memory that it holds.
  struct Lookahead {
    // The row of `counts` that has, for each batch, the destinations or the edges of a hop.
    static size_t DestinationsRow(size_t hop) { return 2 * hop; }
    static size_t EdgesRow(size_t hop) { return (2 * hop) + 1; }
    uint32_t* Counts(size_t row) const { return counts.data + (row * size); }

    size_t size = 0;
    std::vector<Batch> batches;
    DeviceLists<uint32_t> counts;  // Rows of `size` values. The last starts with the damage flag.
    DeviceLists<RandomKey> keys;   // A row of `size` keys for each hop.
    DeviceLists<portable::HiddenEdge> hidden;
    DeviceLists<Range> listed;  // See BatchSpec::ListedIn.
    std::vector<DeviceBlock> blocks;
    DeviceLists<uint64_t> frontier;
  };

  // Device bytes, for some batches together.
  struct Footprint {
    uint64_t kept = 0;  // Those that the result holds.
    uint64_t peak = 0;  // The most on the way there, and in counting its rows.
  };

  // For a lookahead of that many batches within `hops`, which each hide that many edges and list
  // that many parts.
  static Footprint InnerFootprint(const Device& device, const Graph& graph,
                                  std::span<const HopBound> hops, size_t batches, size_t hidden,
                                  size_t listed = 0);
  static Footprint LastHopFootprint(const Device& device, const Graph& graph, const HopBound& hop,
                                    size_t batches);
  // The host bytes that a sampler takes, with two such lookaheads.
  static uint64_t HostFootprint(const Graph& graph, std::span<const HopBound> hops, size_t batches);

  // A lookahead has at most `most_batches`. `spec` is of a whole graph of one type. If its hops
  // have norms, `graph` must be a variant from WithNorms. All the arguments outlive the sampler.
  DeviceSampler(Device& device, const Graph& graph, Scanner& scanner, DeviceHops::Slabs slabs,
                const BatchSpec& spec, size_t most_batches);

  // Queues the inner hops of the batches that have these indices.
  void Start(std::span<const uint64_t> indices);
  // Returns those batches, which have no last hop yet.
  Lookahead Finish();

  // The bound of the last hop of any batch of `ahead`.
  HopBound LastHopOf(const Lookahead& ahead) const;
  // Completes some of the batches, whose inputs then point into the result. The size of their
  // `keys` is only a bound, and their weights include their sources' norms.
  DeviceEdges SampleLastHop(Lookahead& ahead, Range some);

  // Returns a function that waits for the device, and throws kDamaged if a last hop has met a value
  // that cannot be right. It may outlive the sampler.
  std::function<void()> DamageCheck() const;

  // Waits for the device, and returns the distinct input rows of each of the first few batches.
  // It and Finish throw kDamaged if the graph has a value that cannot be right.
  std::vector<uint64_t> Settle();

 private:
  void Place(Lookahead& ahead, std::span<const uint32_t> counts) const;
  void WriteHidden(const Lookahead& ahead) const;
  void WriteListed(const Lookahead& ahead) const;

  Device& device_;
  const Graph& graph_;
  Scanner& scanner_;
  DeviceHops::Slabs slabs_;
  const BatchSpec& spec_;
  Lookahead started_;
  LateRead counts_;
  DeviceBuffer tally_;  // The damage flag of the last hops, and then the counts of distinct rows.
  size_t counted_ = 0;
};

}  // namespace sluice
