#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/rows/row_pass.h"

namespace sluice {

// The nodes whose rows some requests want, in ascending order. It merges them a stretch of ids at a
// time in a bitmap, which takes a few nanoseconds for a key however many requests there are.
class WantedRows {
 public:
  static uint64_t Footprint();

  // Without `distinct`, a node comes once for each key that wants it.
  WantedRows(BufferManager& memory, std::span<const RowRequest> requests, EdgeKeys edge_keys,
             bool distinct);

  // Fills `nodes` unless they end first, and `counts` with how many keys want each. Returns how
  // many.
  size_t Next(std::span<NodeId> nodes, std::span<uint32_t> counts);

 private:
  bool MarkStretch();

  std::vector<std::span<const uint64_t>> rest_;
  EdgeKeys edge_keys_;
  bool distinct_;
  NodeId base_ = 0;
  size_t word_;
  Array<uint64_t> marks_;
  Array<uint32_t> counts_;
};

}  // namespace sluice
