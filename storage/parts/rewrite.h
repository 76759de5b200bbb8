// Writing a data set again with its nodes numbered part by part.
#pragma once

#include <cstdint>
#include <span>

#include "storage/dataset/graph.h"
#include "storage/resources.h"

namespace sluice {

struct RewriteOptions {
  Path out;
  uint32_t parts = 0;
  bool halo_rows = false;  // Store a copy of each halo's features.
  bool force = false;
};

uint64_t LeastRewriteMemory(const Graph& dataset);
// An upper bound on the scratch space of Rewrite, without `halo_rows`.
uint64_t RewriteScratchBytes(const Graph& dataset);

// `parts` has the part of each node. The nodes of a part keep their order, and all keep their ids.
// The result appears whole or not at all, and its bytes do not depend on the budget. Node ids are
// 32-bit.
void Rewrite(const Resources& resources, const Graph& dataset, std::span<const uint16_t> parts,
             const RewriteOptions& options);

}  // namespace sluice
