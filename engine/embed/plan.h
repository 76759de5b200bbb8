// Divides the budget of `embed`. Walking and training take turns, so each may have all of it.
#pragma once

#include "engine/embed/recipe.h"
#include "storage/scan/scanner.h"

namespace sluice {

// How a table on disk is cut. A page is made of stripes of nodes.
struct Paging {
  uint64_t block_rows = 0;
  uint64_t page_rows = 0;
  uint32_t pages = 0;
  int stripe_bits = 0;
  uint64_t chunk_pairs = 0;   // The pairs in a chunk, which is how pairs go to scratch space.
  uint64_t slice_chunks = 0;  // The chunks that are read back at a time.
  uint64_t most_chunks = 0;   // The most chunks that one block has.
};

struct EmbedShapes {
  // `fixed_bytes` are the caller's own. Throws kBudget, with the smallest budget that would do.
  EmbedShapes(const Resources& resources, const Recipe& recipe, const Graph& dataset,
              uint32_t ranks, uint64_t fixed_bytes);

  TableHome home = TableHome::kMemory;
  uint64_t tile = 0;     // The walks in a tile: see Stretch.
  uint64_t wave = 0;     // The walks that advance together.
  uint64_t stretch = 0;  // The walks that each rank makes before it trains on them.
  ScanShape graph_scan;
  Caching caching = Caching::kNever;
  ScanShape scratch_scan;
  Paging paging;

  EmbedPlan summary;
  TableReport table;
};

}  // namespace sluice
