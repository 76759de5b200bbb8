#pragma once

#include "engine/batch/batch.h"
#include "engine/rows/kept_rows.h"

namespace sluice {

// A batch's arrays on a device: copies of them, or on the host the batch's own.
class PlacedBatch {
 public:
  // Returns once they are there. `batch` outlives this.
  PlacedBatch(Device& device, Uploader& uploader, const Batch& batch, const Accumulators& layout);

  // Adds what the device's own rows bring to the input.
  void Pull(const KeptRows& kept, EdgeKeys edge_keys);

  const DeviceBatch& ready() const { return ready_; }

 private:
  template <typename Place>
  void PlaceArrays(const Place& place);

  Device* device_;
  DeviceBuffer arrays_;
  DeviceBuffer input_;
  DeviceBatch ready_;
  portable::Pull pull_;
};

}  // namespace sluice
