#include "storage/format/parallel_stream.h"

#include <algorithm>
#include <bit>

#include "storage/base/shares.h"

namespace sluice {

uint64_t ParallelBatchBytes(const Resources& resources) {
  const uint64_t wanted = std::bit_floor(KiB(256) * resources.pool.threads());
  return std::max(std::min(wanted, StreamBufferBytes(resources.memory) / 2), kLeastStreamBuffer);
}

void AppendInParallel(ThreadPool& pool, BlockFileWriter& writer, uint64_t count, size_t width,
                      const std::function<void(Range, std::byte*)>& fill) {
  for (uint64_t done = 0; done < count;) {
    const std::span<std::byte> space = writer.Space();
    const size_t some = std::min<uint64_t>(count - done, space.size() / width);
    ForEachShare(pool, some, width, [&](Range share) {
      fill({done + share.begin, done + share.end}, &space[share.begin * width]);
    });
    writer.Advance(some * width);
    done += some;
  }
}

void AppendInParallel(ThreadPool& pool, BlockFileWriter& writer, std::span<const std::byte> bytes) {
  AppendInParallel(pool, writer, bytes.size(), 1, [&](Range some, std::byte* out) {
    std::copy_n(&bytes[some.begin], some.size(), out);
  });
}

uint64_t ReadInParallel(ThreadPool& pool, ByteStream& stream, uint64_t count, size_t width,
                        const std::function<void(Range, const std::byte*)>& take) {
  uint64_t done = 0;
  while (done < count) {
    const std::span<const std::byte> ready = stream.Peek();
    const size_t some = std::min<uint64_t>(count - done, ready.size() / width);
    if (some == 0) break;
    ForEachShare(pool, some, width, [&](Range share) {
      take({done + share.begin, done + share.end}, &ready[share.begin * width]);
    });
    stream.Consume(some * width);
    done += some;
  }
  return done;
}

uint64_t ReadInParallel(ThreadPool& pool, ByteStream& stream, std::span<std::byte> out) {
  return ReadInParallel(pool, stream, out.size(), 1, [&](Range some, const std::byte* in) {
    std::copy_n(in, some.size(), &out[some.begin]);
  });
}

void AppendIdsInParallel(ThreadPool& pool, BlockFileWriter& writer, uint32_t width,
                         std::span<const uint64_t> values) {
  if (width == sizeof(uint64_t)) {
    AppendInParallel(pool, writer, std::as_bytes(values));
    return;
  }
  AppendInParallel(pool, writer, values.size(), width, [&](Range some, std::byte* out) {
    std::copy_n(&values[some.begin], some.size(), reinterpret_cast<uint32_t*>(out));
  });
}

}  // namespace sluice
