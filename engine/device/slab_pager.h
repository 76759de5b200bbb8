// Pages a column from the disk to some devices, in slabs of whole rows.
//
// The scanner's read buffers are pinned, so a block goes from the disk to a device with no copy on
// the host. Each device has two slabs: one is filled while its kernels read the other.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "engine/device/uploader.h"
#include "storage/dataset/column.h"
#include "storage/scan/scanner.h"

namespace sluice {

class SlabPager {
 public:
  // Queues the kernels that read a slab on that device. No later kernel may read the slab.
  using Visitor = std::function<void(size_t device, const portable::Slab&)>;

  // The bytes that a pager takes on each device.
  static uint64_t Footprint(uint64_t slab_bytes) { return 2 * BufferManager::Charge(slab_bytes); }

  // There is an uploader for each device. They and the scanner outlive the pager. With a
  // `slab_bytes` of 0 it only does Upload.
  SlabPager(Scanner& scanner, std::deque<Uploader>& uploaders, uint64_t slab_bytes);
  SlabPager(const SlabPager&) = delete;
  SlabPager& operator=(const SlabPager&) = delete;
  ~SlabPager();

  // Passes `rows` through each of `devices`, in ascending slabs. A slab must have room for a row.
  // It takes as many as fit, up to `most_rows`. The scanner may cache them.
  void Pass(const Column& column, Range rows, Range devices, const Visitor& visit,
            uint64_t most_rows = UINT64_MAX);
  // Returns a copy of those rows on each device.
  std::vector<DeviceBuffer> Upload(const Column& column, Range rows);

 private:
  void Send(Range devices, const std::function<std::byte*(size_t)>& to,
            std::span<const std::byte> bytes);

  Scanner& scanner_;
  std::deque<Uploader>& uploaders_;
  uint64_t slab_bytes_;
  std::vector<std::shared_ptr<void>> pins_;
  std::vector<std::array<DeviceBuffer, 2>> slabs_;
};

}  // namespace sluice
