// A model of what the disks do for one batch under each read plan, by which plans are compared.
#pragma once

#include <cstdint>

#include "engine/pipeline/plan.h"
#include "storage/scan/disk_probe.h"

namespace sluice {

class DiskCost {
 public:
  DiskCost(const Graph& graph, const SampledJob& job);

  // The bytes that passes read for each batch, with windows of that size and that lookahead.
  double Passed(uint64_t window, uint64_t lookahead) const;
  // The share of those that sampling reads.
  double Sampled(uint64_t last_hops, uint64_t lookahead) const;
  // The seconds that packing takes for each batch.
  double Seconds(const PackingPlan& plan, DiskSpeed speed) const;
  // The seconds that slicing takes for each batch, if each has a file of `stored` bytes.
  double Seconds(const SlicingPlan& plan, uint64_t round, uint64_t stored, DiskSpeed speed) const;

  // The expected bytes of a packed window's rows; and the bounds of their number and their bytes.
  double PackedWindow(uint64_t window) const;
  uint64_t MostRows(uint64_t window) const;
  uint64_t MostRowBytes(uint64_t window) const;
  // The expected batches in a round of packing.
  uint64_t BatchesInPass(const PackingPlan& plan) const;

  uint64_t feature_bytes() const { return features_; }
  uint64_t sliced_bytes() const { return degrees_.nodes * packed_row_; }

 private:
  const Degrees& degrees_;
  const SampledJob& job_;
  uint64_t features_;    // The bytes of the features.
  uint64_t topology_;    // The bytes of the offsets and neighbours.
  uint64_t packed_row_;  // The bytes of a row in a scratch file.
};

}  // namespace sluice
