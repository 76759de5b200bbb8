// Numbering the sources of one hop of typed batches. Sources are sorted and never hashed, since the
// next reads want them in the order of the disk.
#pragma once

#include <span>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/sample/column_reads.h"

namespace sluice {

// A batch whose newest hop has its blocks, as EdgeDraw leaves them.
struct DrawnHop {
  TypedHop& hop() const { return batch->typed.hops[index]; }

  Batch* batch = nullptr;
  size_t index = 0;                      // The hop's.
  std::vector<Array<uint64_t>> sources;  // EdgeDraw::sources, for each of the hop's blocks.
};

// Makes the sources of each hop the next hop's frontiers or, after the last hop, the inputs' nodes
// and versions. Sets the blocks' indices and the frontiers' own rows.
void NumberSources(Scanner& scanner, const Graph& graph, IndexedRows words,
                   std::span<DrawnHop> hops);

}  // namespace sluice
