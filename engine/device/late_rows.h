#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "engine/device/late_read.h"

namespace sluice {

// Brings a stream of packed rows of floats from a device to the host. They gather in one of two
// pinned buffers, and the host takes a buffer's rows only once the other is full too. So it waits
// once for a buffer, while the device has the work of the next. A device on the host has no
// buffers.
class LateRows {
 public:
  // Gets the next rows, which are numbered from 0.
  using Sink = std::function<void(Range rows, std::span<const float> values)>;

  // The bytes that it takes from the host's budget, with buffers of that many rows.
  static uint64_t Footprint(const Device& device, uint64_t buffer_rows, uint32_t width);

  LateRows(BufferManager& host, Device& device, uint64_t buffer_rows, uint32_t width, Sink sink);

  // Adds rows that fit in a buffer. Later kernels may overwrite or free them.
  void Add(const float* values, uint64_t rows);
  // Returns once the sink has had every row.
  void Flush();

 private:
  struct Slot {
    std::optional<LateRead> read;
    Range rows;  // The rows that `read` is fetching.
  };

  // Hands over the rows of the other buffer, which then takes those that follow.
  void Swap();

  uint64_t buffer_rows_;
  uint32_t width_;
  Sink sink_;
  std::array<Slot, 2> slots_;
  size_t current_ = 0;
  uint64_t added_ = 0;
};

}  // namespace sluice
