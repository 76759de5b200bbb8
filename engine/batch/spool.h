// A batch in a scratch file: every array, but not the sums. Only the process that wrote the file
// reads it, and its blocks have checksums, so unlike a BatchCodec this checks nothing.
#pragma once

#include "engine/batch/batch.h"
#include "storage/io/byte_stream.h"

namespace sluice {

// Appends fewer bytes than batch.Charge().
void SpoolBatch(const Batch& batch, BlockFileWriter& out);
Batch ReadSpooledBatch(ByteStream& in, BufferManager& memory);

}  // namespace sluice
