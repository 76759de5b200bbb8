#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/device/late_read.h"

namespace sluice {

// The lengths of many batches' lists, which kernels write and the host reads with one copy. A row
// has a count for each batch. The kernels' damage flag comes with them.
class CountTable {
 public:
  static uint64_t Bytes(size_t rows, size_t batches) {
    return (1 + (rows * batches)) * sizeof(uint32_t);
  }

  CountTable(Device& device, size_t most_rows, size_t batches)
      : buffer_(device.Allocate(Bytes(most_rows, batches), "sampling")), batches_(batches) {
    const uint32_t sound = 0;
    device.Write(buffer_.data, std::as_bytes(std::span(&sound, 1)));
  }

  size_t batches() const { return batches_; }
  portable::DamageFlag damage() const { return {words()}; }
  // Returns the next row, in device memory.
  uint32_t* NewRow() { return words() + 1 + (rows_++ * batches_); }

  void StartRead(LateRead& read) const { read.Start(buffer_.data, Bytes(rows_, batches_)); }
  // After this, and until `read` starts again, the host may call damaged and At.
  void FinishRead(LateRead& read) {
    on_host_ = reinterpret_cast<const uint32_t*>(read.Finish().data());
  }
  bool damaged() const { return on_host_[0] != 0; }
  // A null row is that of lists which are all empty.
  size_t At(const uint32_t* row, size_t batch) const {
    return row == nullptr ? 0 : on_host_[(row - words()) + batch];
  }

 private:
  uint32_t* words() const { return reinterpret_cast<uint32_t*>(buffer_.data); }

  DeviceBuffer buffer_;
  size_t batches_;
  size_t rows_ = 0;
  const uint32_t* on_host_ = nullptr;
};

}  // namespace sluice
