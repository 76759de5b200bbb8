#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/device/device.h"

namespace sluice {

// A read of device memory that takes its turn among the kernels, and that the host collects later.
// If the host has waited for anything since, collecting it costs no wait of its own.
class LateRead {
 public:
  // The bytes that it takes from the host's budget, for reads of up to `most` bytes.
  static uint64_t Footprint(uint64_t most);

  LateRead(BufferManager& host, Device& device, uint64_t most);
  LateRead(const LateRead&) = delete;
  LateRead& operator=(const LateRead&) = delete;
  ~LateRead();

  // Queues a read. The one before it must have been finished.
  void Start(const void* from, size_t bytes);
  // Queues more bytes, which follow those of the read that has been started.
  void Append(const void* from, size_t bytes);
  // Waits for the read. Its bytes stay until the next Start.
  std::span<const std::byte> Finish();

 private:
  Device& device_;
  Buffer buffer_;
  std::unique_ptr<CopyStream> stream_;
  std::shared_ptr<void> pin_;
  std::span<std::byte> bytes_;
  std::unique_ptr<CopyStream::Event> copy_;
};

}  // namespace sluice
