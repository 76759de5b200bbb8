#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "engine/device/device_columns.h"

namespace sluice {

// Scans columns on one device, for a job that caches none of them on the host. Every byte goes from
// the scanner's pinned buffers to the device, so it takes none of the host's budget.
class DeviceScanner {
 public:
  // Queues the kernels that read a slab. It may not use the scanner.
  using Visitor = std::function<void(const portable::Slab&)>;

  // It takes SlabPager::Footprint(slab_bytes) on the device, and pins the buffers of `scanner`, so
  // only one of these may use a scanner at a time.
  DeviceScanner(Scanner& scanner, Device& device, uint64_t slab_bytes)
      : uploaders_(OneUploader(scanner, device)), pager_(scanner, uploaders_, slab_bytes) {}

  // From now on the device has all of `column`, and scans of it read nothing.
  void Keep(const Column& column) { columns_.Keep(column); }

  // Visits `rows` in ascending slabs. Each but the last has `slab_rows` rows, or if fewer fit, as
  // many as do. A column that is kept is one slab.
  void Scan(const Column& column, Range rows, const Visitor& visit,
            uint64_t slab_rows = UINT64_MAX) const {
    columns_.ForSlabs(0, column, rows, slab_rows, visit);
  }

  // Returns a copy of those rows on the device.
  DeviceBuffer Read(const Column& column, Range rows) {
    return rows.size() == 0 ? DeviceBuffer() : pager_.Upload(column, rows).front();
  }

 private:
  static std::deque<Uploader> OneUploader(const Scanner& scanner, Device& device) {
    std::deque<Uploader> one;
    one.emplace_back(scanner.resources().memory, device, Uploader::Staging::kWhenNeeded);
    return one;
  }

  std::deque<Uploader> uploaders_;
  SlabPager pager_;
  DeviceColumns columns_{pager_};
};

}  // namespace sluice
