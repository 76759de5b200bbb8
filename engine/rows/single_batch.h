// One typed batch, made on the caller's thread, for a caller that has a few seeds and no loader.
#pragma once

#include <cstdint>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "engine/sample/new_row.h"
#include "storage/scan/scanner.h"

namespace sluice {

// The batch at position 0 of `spec`, with its cells. It equals the one that a Loader makes. Only
// with `new_row` may a seed be one past the last node of its type.
Batch MakeTypedBatch(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
                     const AppendedRow* new_row = nullptr);

// The most memory that MakeTypedBatch takes beside the scanner's, the batch included, in bytes. For
// a new row, `bounds` must allow for one.
uint64_t TypedBatchFootprint(const Graph& graph, const TypedSampling& sampling,
                             const TypedBounds& bounds, uint64_t label_bytes = 0);

}  // namespace sluice
