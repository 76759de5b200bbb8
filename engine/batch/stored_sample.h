// A sampled batch in a scratch file. Any keys that it has are sorted by source.
#pragma once

#include "engine/sample/sampler.h"
#include "storage/io/byte_stream.h"

namespace sluice {

void WriteSample(const Graph& dataset, const BatchSpec& spec, const SampledBatch& sample,
                 BlockFileWriter& out);
SampledBatch ReadSample(const Graph& dataset, const BatchSpec& spec, ByteStream& in,
                        BufferManager& memory);

}  // namespace sluice
