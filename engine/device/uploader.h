#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/device/device.h"

namespace sluice {

// Streams bytes from the host to a device through a ring of pinned staging buffers. A buffer is
// filled again only once its copy has ended. A device on the host is written in place. One thread
// at a time uses an uploader.
class Uploader {
 public:
  // When the staging buffers are allocated. Pinned bytes need none.
  enum class Staging { kAtOnce, kWhenNeeded };

  // The bytes that the staging buffers for `device` take from the host's budget.
  static uint64_t Footprint(const Device& device);

  Uploader(BufferManager& host, Device& device, Staging staging = Staging::kAtOnce);
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  ~Uploader();

  // Allocates device memory, the only kind that may be uploaded to. The memory stays at least until
  // Drain.
  DeviceBuffer Allocate(uint64_t bytes, std::string_view what);

  // Returns staging space for between 1 and `most` bytes that are bound for `to`. The caller fills
  // all of it.
  std::span<std::byte> Space(std::byte* to, size_t most);
  void Copy(std::byte* to, std::span<const std::byte> from);
  // As CopyStream::Pin. CopyPinned sends such bytes with no staging, and returns once they are
  // sent.
  std::shared_ptr<void> Pin(std::span<std::byte> bytes);
  void CopyPinned(std::byte* to, std::span<const std::byte> from);
  // Makes later copies wait for the kernels that are queued by now, so that they may overwrite what
  // those read.
  void FollowCompute();
  // Returns once everything is on the device.
  void Drain();

  uint64_t copied_bytes() const { return copied_bytes_; }

 private:
  static constexpr size_t kSlots = 4;

  struct Slot {
    Buffer buffer;
    std::shared_ptr<void> pin;
    std::unique_ptr<CopyStream::Event> copy;
  };

  void AllocateSlots();
  void Flush();

  BufferManager& host_;
  Device& device_;
  std::unique_ptr<CopyStream> stream_;
  std::vector<DeviceBuffer> targets_;
  std::array<Slot, kSlots> slots_;
  size_t current_ = 0;
  size_t filled_ = 0;
  std::byte* bound_for_ = nullptr;
  uint64_t copied_bytes_ = 0;
};

}  // namespace sluice
