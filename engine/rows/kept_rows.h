// Feature rows on a device, in the narrowest type that changes no result. A batch pulls them
// destination by destination, which moves a fraction of the memory that adding them into scattered
// accumulators does, and gives the same sums.
#pragma once

#include <cstdint>
#include <functional>

#include "engine/device/uploader.h"
#include "engine/rows/row_pass.h"
#include "storage/scan/gather.h"

namespace sluice {

struct KeptRows {
  DeviceBuffer rows;
  DeviceBuffer norms;  // Of the same nodes, if the model has norms.
  FeatureType type = FeatureType::kF32;
  uint64_t first_row = 0;  // See portable::Pull.
};

class RowKeeper {
 public:
  // Hands `sink` the wanted rows of `table`, which has one for each node.
  using Scan = std::function<void(const BlockFile& table, const ByteSink& sink)>;

  static Scan RowsOf(Scanner& scanner, Range rows, uint64_t nodes);

  // The rows are for accumulators laid out as `input`.
  RowKeeper(const RowTable& features, const Accumulators& input, bool norms)
      : features_(features), type_(input.KeptType(features.type)), norms_(norms) {}

  uint64_t Footprint(uint64_t rows) const;
  uint64_t MostRowsWithin(uint64_t bytes) const;

  KeptRows Allocate(Uploader& uploader, uint64_t rows) const;
  // Returns once they are on the device.
  void Fill(ThreadPool& pool, Uploader& uploader, const KeptRows& kept, const BlockFile* norms,
            const Scan& scan) const;

 private:
  uint64_t row_bytes() const { return uint64_t{features_.dim} * ElementBytes(type_); }

  RowTable features_;
  FeatureType type_;
  bool norms_;
};

}  // namespace sluice
