#include "engine/device/slab_pager.h"

#include <algorithm>

#include "sluice/error.h"
#include "storage/scan/gather.h"

namespace sluice {

SlabPager::SlabPager(Scanner& scanner, std::deque<Uploader>& uploaders, uint64_t slab_bytes)
    : scanner_(scanner), uploaders_(uploaders), slab_bytes_(slab_bytes) {
  for (const std::span<std::byte> buffer : scanner.buffers())
    pins_.push_back(uploaders.front().Pin(buffer));
  for (Uploader& uploader : uploaders) {
    slabs_.push_back({uploader.Allocate(slab_bytes, "a slab of rows"),
                      uploader.Allocate(slab_bytes, "a slab of rows")});
    uploader.Drain();
  }
}

// A pass that has failed may have left copies to a slab queued.
SlabPager::~SlabPager() {
  try {
    for (Uploader& uploader : uploaders_) uploader.Drain();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that fails copies no more.
  }
}

// Bytes that come from the cache are not pinned, and go through the staging buffers.
void SlabPager::Send(Range devices, const std::function<std::byte*(size_t)>& to,
                     std::span<const std::byte> bytes) {
  const bool pinned = std::ranges::any_of(scanner_.buffers(), [&](std::span<std::byte> buffer) {
    return bytes.data() >= buffer.data() && bytes.data() < buffer.data() + buffer.size();
  });
  for (size_t device = devices.begin; device < devices.end; ++device) {
    Uploader& uploader = uploaders_[device];
    pinned ? uploader.CopyPinned(to(device), bytes) : uploader.Copy(to(device), bytes);
  }
}

void SlabPager::Pass(const Column& column, Range rows, Range devices, const Visitor& visit,
                     uint64_t most_rows) {
  const uint64_t row_bytes = column.row_bytes();
  const auto slab_from = [&](uint64_t row) {
    return Range{row, std::min(row + std::min(slab_bytes_ / row_bytes, most_rows), rows.end)};
  };
  Range slab = slab_from(rows.begin);
  uint64_t filled = 0;
  size_t turn = 0;
  for (size_t device = devices.begin; device < devices.end; ++device)
    uploaders_[device].FollowCompute();
  const auto take = [&](std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const size_t size = std::min(bytes.size(), (slab.size() * row_bytes) - filled);
      Send(
          devices, [&](size_t device) { return slabs_[device][turn].data + filled; },
          bytes.first(size));
      bytes = bytes.subspan(size);
      filled += size;
      if (filled < slab.size() * row_bytes) return;
      for (size_t device = devices.begin; device < devices.end; ++device) {
        uploaders_[device].Drain();
        // The next copies overwrite the slab before this one, so they wait only for its kernels.
        uploaders_[device].FollowCompute();
        visit(device, {slabs_[device][turn].data, row_bytes, slab});
      }
      slab = slab_from(slab.end);
      filled = 0;
      turn = 1 - turn;
    }
  };
  ScanBytes(scanner_, column.file(), {rows.begin * row_bytes, rows.end * row_bytes}, take,
            scanner_.caching());
}

std::vector<DeviceBuffer> SlabPager::Upload(const Column& column, Range rows) {
  const Range wanted{rows.begin * column.row_bytes(), rows.end * column.row_bytes()};
  std::vector<DeviceBuffer> copies;
  copies.reserve(uploaders_.size());
  for (Uploader& uploader : uploaders_)
    copies.push_back(uploader.Allocate(wanted.size(), "the graph"));
  uint64_t filled = 0;
  ScanBytes(scanner_, column.file(), wanted, [&](std::span<const std::byte> bytes) {
    Send({0, copies.size()}, [&](size_t device) { return copies[device].data + filled; }, bytes);
    filled += bytes.size();
  });
  for (Uploader& uploader : uploaders_) uploader.Drain();
  return copies;
}

}  // namespace sluice
