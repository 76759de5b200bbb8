// The feature rows of several parts on one device, each row once.
//
// A part pins the rows of its nodes and of its halo, and reads only those that the shelf lacks. So
// a row that is in many halos is read and stored once. Rows that no part pins stay until their
// places are needed, and those that parts have often come back to stay longest.
#pragma once

#include <cstdint>

#include "engine/rows/part_pager.h"

namespace sluice {

class RowShelf {
 public:
  // Bytes of the host's budget, and of the device's.
  struct Footprint {
    uint64_t host;
    uint64_t device;
  };

  // A part's rows, between Read and Shelve.
  struct Delivery {
    Array<uint32_t> pinned;  // The places of all the part's rows.
    size_t count = 0;        // The rows that were read.
    DeviceBuffer arrivals;
    KeptRows rows;
  };

  // The most rows that a shelf can have.
  static uint64_t MostRows(const Graph& dataset);
  // What a shelf of that many rows takes with all of them pinned, and one delivery of `part_rows`.
  static Footprint FootprintOf(const PartSource& source, const Device& device, uint64_t rows,
                               uint64_t part_rows);

  // The source's keeper has no norms. It and the device outlive the shelf.
  RowShelf(BufferManager& host, const PartSource& source, Device& device, uint64_t rows);

  // Read and Unpin may run on a thread of their own, but not at once. They may run beside AddTo.

  // Pins a part's rows, and sends those that are new to the device. There must be room for them.
  Delivery Read(Scanner& scanner, Uploader& uploader, uint32_t part);
  void Unpin(std::span<const uint32_t> places);

  // Puts a delivery's rows in their places. It comes before the next Read.
  void Shelve(const Delivery& delivery);
  // As AddSlab, for a batch whose rows are all pinned and whose weights include their sources'
  // norms. Its keys then name places.
  void AddTo(const Accumulators& layout, BatchInput& input) const;
  // Waits for the device, and throws kDamaged if a batch has had a source that no part had pinned.
  void CheckDamage() const;

 private:
  uint32_t FreePlace();

  BufferManager& host_;
  const PartSource& source_;
  Device& device_;
  KeptRows rows_;
  Array<uint32_t> places_;      // The place of each node's row.
  DeviceBuffer device_places_;  // A copy of those, unless the device is the host.
  DeviceBuffer damage_;
  // These three have an entry for each place.
  Array<NodeId> nodes_;
  Array<uint32_t> pins_;
  Array<uint8_t> credit_;  // How often FreePlace will pass over the row.
  uint64_t hand_ = 0;      // The place that FreePlace looks at next.
};

}  // namespace sluice
