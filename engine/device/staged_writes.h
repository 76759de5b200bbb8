#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/device/device.h"

namespace sluice {

// Device::Write for a device that runs behind the host. The bytes are put in a ring of pinned
// memory, and copied from there in turn with the kernels. So the host waits only if it gets a whole
// ring ahead.
class StagedWrites {
 public:
  // Host memory that comes with the device, and is outside the host's budget.
  static constexpr uint64_t kBytes = MiB(4);

  // `stream` is the one that the device's kernels are on.
  explicit StagedWrites(std::unique_ptr<CopyStream> stream);

  void Write(std::byte* to, std::span<const std::byte> from);

 private:
  static constexpr size_t kSegments = 4;
  static constexpr size_t kSegmentBytes = kBytes / kSegments;

  BufferManager memory_{kBytes};
  Buffer ring_;
  std::unique_ptr<CopyStream> stream_;
  std::shared_ptr<void> pin_;
  std::array<std::unique_ptr<CopyStream::Event>, kSegments> last_copies_;  // From each segment.
  size_t next_ = 0;  // The place in the ring for the next bytes.
};

}  // namespace sluice
