// A complete typed batch on the wire: its index; for each hop, the number of its blocks and their
// edge sets; and then its arrays. Its cells go with it, since they are small.
#pragma once

#include <cstdint>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "net/rpc/calls.h"

namespace sluice {

void WriteTypedBatch(const Batch& batch, Attachment& out);

// Reads a batch of the examples of spec.task. Throws kNetwork unless its arrays cost at most
// `most_bytes`, and are safe to compute on.
Batch ReadTypedBatch(const Graph& graph, const BatchSpec& spec, Attachment& in,
                     BufferManager& memory, uint64_t most_bytes);

}  // namespace sluice
