// Builds an array of any size from records that name their cells in any order.
//
// If the array fits in memory, records go straight to their cells. If not, they are dealt into
// scratch files by range of cell, and each range is built in the same way. That is a distribution
// sort which never compares, and which moves a wide record only once per level.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "storage/resources.h"

namespace sluice {

class CopyQueue;

struct ScatterRecord {
  uint64_t cell = 0;
  uint64_t tag = 0;  // A value of the caller's own.
  const std::byte* payload = nullptr;
};

struct ScatterJob {
  using Sink = std::function<void(const ScatterRecord&)>;

  uint64_t cells = 0;
  size_t cell_bytes = 0;
  size_t payload_bytes = 0;
  // Hands every record to the sink. It is called once.
  std::function<void(const Sink&)> produce;
  // Folds a record into its cell, which starts as zeros. One cell's records keep their order.
  std::function<void(const ScatterRecord&, std::byte* cell)> apply;
  // Receives the finished cells in order, from `first` on.
  std::function<void(uint64_t first, std::span<std::byte> cells)> emit;
  // With a queue, every thread copies payloads, and `apply` may add its own copies of them. Then
  // `produce` runs the queue before a payload goes, and before it returns.
  CopyQueue* copies = nullptr;
};

uint64_t LeastScatterMemory(size_t cell_bytes);

// Builds the array in `memory` bytes. A payload is no larger than a cell, or than kBlockBytes.
void Scatter(const Resources& resources, uint64_t memory, const ScatterJob& job);

}  // namespace sluice
