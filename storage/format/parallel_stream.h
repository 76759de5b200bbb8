// Filling a writer's buffers, and emptying a stream's, on every thread. The file is written or read
// in order as ever, and its bytes do not depend on the threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "storage/format/block_stream.h"

namespace sluice {

// The size of a batch that has work for every thread, within a small share of the memory that is
// free now. It is a power of two, and at least kLeastStreamBuffer.
uint64_t ParallelBatchBytes(const Resources& resources);

// Appends `count` values of `width` bytes. Tasks call `fill` to write some of them at `out`.
// `width` must divide both kBlockBytes and the number of bytes written so far.
void AppendInParallel(ThreadPool& pool, BlockFileWriter& writer, uint64_t count, size_t width,
                      const std::function<void(Range values, std::byte* out)>& fill);
void AppendInParallel(ThreadPool& pool, BlockFileWriter& writer, std::span<const std::byte> bytes);

// Reads `count` values of `width` bytes, or as many as there are, and returns how many. Tasks call
// `take` with some of them at `in`. `width` must divide both kBlockBytes and the stream's
// position.
uint64_t ReadInParallel(ThreadPool& pool, ByteStream& stream, uint64_t count, size_t width,
                        const std::function<void(Range values, const std::byte* in)>& take);
uint64_t ReadInParallel(ThreadPool& pool, ByteStream& stream, std::span<std::byte> out);

// Appends `values` as unsigned integers of `width` bytes, 4 or 8.
void AppendIdsInParallel(ThreadPool& pool, BlockFileWriter& writer, uint32_t width,
                         std::span<const uint64_t> values);

}  // namespace sluice
