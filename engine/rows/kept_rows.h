// Feature rows on a device, in the narrowest type that changes no result. A batch pulls them
// destination by destination, which moves a fraction of the memory that adding them into scattered
// accumulators does, and gives the same sums.
#pragma once

#include <cstdint>
#include <functional>

#include "engine/batch/batch.h"
#include "engine/kernels/edge_key.h"
#include "storage/scan/gather.h"

namespace sluice {

// Adds the rows that `slab` describes to the sums of a batch that is on `device`, and allocates
// those if need be.
void AddSlab(Device& device, portable::Pull slab, const Accumulators& layout, EdgeKeys edge_keys,
             BatchInput& input);

struct KeptRows {
  portable::Pull slab() const { return {rows.data, type, {first_row, UINT64_MAX}, norms.floats()}; }
  // As AddSlab, for these rows.
  void AddTo(Device& device, const Accumulators& layout, EdgeKeys edge_keys,
             BatchInput& input) const {
    AddSlab(device, slab(), layout, edge_keys, input);
  }

  // Leaves the sums to the model. All rows are kept, and on the host.
  void Defer(const Accumulators& layout, EdgeKeys edge_keys, BatchInput& input) const;

  DeviceBuffer rows;
  DeviceBuffer norms;  // The norms of the same nodes, if the model has norms.
  FeatureType type = FeatureType::kF32;
  uint64_t first_row = 0;  // The source whose row is the first of `rows`.
};

// Plans and makes KeptRows.
class RowKeeper {
 public:
  // Hands `sink` the wanted rows of `table`, which has one for each node.
  using Scan = std::function<void(const BlockFile& table, const ByteSink& sink)>;

  static Scan RowsOf(Scanner& scanner, Range rows, uint64_t nodes);

  // The rows are for sums that are laid out as `input`.
  RowKeeper(const Column& features, const Accumulators& input, bool norms)
      : dim_(features.width), type_(input.KeptType(features.float_type())), norms_(norms) {}

  FeatureType type() const { return type_; }
  uint64_t row_bytes() const { return uint64_t{dim_} * ElementBytes(type_); }
  uint64_t Footprint(uint64_t rows) const;
  uint64_t MostRowsWithin(uint64_t bytes) const;

  KeptRows Allocate(Uploader& uploader, uint64_t rows) const;
  // Reads the features and norms of `graph` into `kept`, and returns once they are on the device.
  void Fill(ThreadPool& pool, Uploader& uploader, const KeptRows& kept, const Graph& graph,
            const Scan& scan) const;

 private:
  uint32_t dim_;
  FeatureType type_;
  bool norms_;
};

}  // namespace sluice
