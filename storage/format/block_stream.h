// Block files as streams, for jobs that walk several at once and so must pull, where a Scanner
// pushes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "storage/base/arithmetic.h"
#include "storage/format/block_file.h"
#include "storage/io/byte_stream.h"

namespace sluice {

// The size of a job's stream and write buffers: a small share of the memory that is free now.
uint64_t StreamBufferBytes(const BufferManager& memory);
inline constexpr uint64_t kLeastStreamBuffer = KiB(64);

// The largest Buffer, in whole blocks, that costs the budget no more than `bytes`.
uint64_t LargestBufferWithin(uint64_t bytes);

// Reads and verifies whole blocks from `offset` on. `out` is fit for direct I/O.
void ReadBlocks(const BlockFile& file, uint64_t offset, std::span<std::byte> out);

// The verified `bytes` of `file`, which outlives the stream. Its memory is ByteStream::Footprint.
std::unique_ptr<ByteStream> StreamOf(BufferManager& memory, const BlockFile& file, Range bytes,
                                     uint64_t buffer_bytes);
std::unique_ptr<ByteStream> StreamOf(BufferManager& memory, const BlockFile& file,
                                     uint64_t buffer_bytes);

// Copies `bytes` bytes, which `from` must have left.
void CopyBytes(ByteStream& from, uint64_t bytes, BlockFileWriter& to);

// Appends `values` as unsigned integers of `width` bytes, 4 or 8.
void AppendIds(BlockFileWriter& writer, uint32_t width, std::span<const uint64_t> values);
// Reads what AppendIds wrote. Fills `out` unless the stream ends first, and returns what it filled.
std::span<uint64_t> ReadIds(ByteStream& stream, uint32_t width, std::span<uint64_t> out);

}  // namespace sluice
