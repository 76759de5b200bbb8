#include "storage/format/block_stream.h"

#include <algorithm>
#include <array>
#include <bit>

#include "storage/format/checksum.h"

namespace sluice {
namespace {

void VerifyBlocks(const BlockFile& file, uint64_t first, std::span<const std::byte> data) {
  std::array<uint32_t, 1024> page;
  const uint64_t blocks = data.size() / kBlockBytes;
  for (uint64_t done = 0; done < blocks; done += page.size()) {
    const auto sums = std::span(page).first(std::min(page.size(), blocks - done));
    file.sums().ReadExactly((first + done) * sizeof(uint32_t), std::as_writable_bytes(sums));
    for (size_t i = 0; i < sums.size(); ++i) {
      const uint64_t block = first + done + i;
      if (BlockChecksum(&data[(done + i) * kBlockBytes], block) != sums[i]) {
        file.FailChecksum(block);
      }
    }
  }
}

}  // namespace

uint64_t StreamBufferBytes(const BufferManager& memory) {
  return std::clamp(std::bit_floor(memory.available() / 64), kLeastStreamBuffer, MiB(8));
}

uint64_t LargestBufferWithin(uint64_t bytes) {
  uint64_t size = RoundDown(bytes, kBlockBytes);
  while (BufferManager::Charge(size) > bytes) size -= kBlockBytes;
  return size;
}

void ReadBlocks(const BlockFile& file, uint64_t offset, std::span<std::byte> out) {
  file.data().ReadExactly(offset, out);
  VerifyBlocks(file, offset / kBlockBytes, out);
}

std::unique_ptr<ByteStream> StreamOf(BufferManager& memory, const BlockFile& file, Range bytes,
                                     uint64_t buffer_bytes) {
  const uint64_t start = RoundDown(bytes.begin, kBlockBytes);
  const auto fill = [&file, bytes, offset = start](std::span<std::byte> out) mutable {
    const size_t size = std::min<uint64_t>(out.size(), bytes.end - offset);
    ReadBlocks(file, offset, out.first(RoundUp(size, kBlockBytes)));
    offset += size;
    return size;
  };
  const uint64_t enough = RoundUp(bytes.end - start + 1, kBlockBytes);
  auto stream = std::make_unique<ByteStream>(memory, std::min(buffer_bytes, enough), fill);
  stream->Skip(bytes.begin - start);
  return stream;
}

std::unique_ptr<ByteStream> StreamOf(BufferManager& memory, const BlockFile& file,
                                     uint64_t buffer_bytes) {
  return StreamOf(memory, file, {0, file.bytes()}, buffer_bytes);
}

void CopyBytes(ByteStream& from, uint64_t bytes, BlockFileWriter& to) {
  while (bytes > 0) {
    const std::span<const std::byte> ready = from.Peek();
    const size_t some = std::min<uint64_t>(bytes, ready.size());
    to.Append(ready.first(some));
    from.Consume(some);
    bytes -= some;
  }
}

void AppendIds(BlockFileWriter& writer, uint32_t width, std::span<const uint64_t> values) {
  if (width == sizeof(uint64_t)) {
    writer.AppendValues(values);
    return;
  }
  std::array<uint32_t, 1024> narrow;
  while (!values.empty()) {
    const size_t count = std::min(values.size(), narrow.size());
    std::copy_n(values.begin(), count, narrow.begin());
    writer.AppendValues(std::span(narrow).first(count));
    values = values.subspan(count);
  }
}

std::span<uint64_t> ReadIds(ByteStream& stream, uint32_t width, std::span<uint64_t> out) {
  if (width == sizeof(uint64_t)) return out.first(stream.Read(std::as_writable_bytes(out)) / width);
  std::array<uint32_t, 1024> narrow;
  size_t done = 0;
  while (done < out.size()) {
    const auto part = std::span(narrow).first(std::min(narrow.size(), out.size() - done));
    const size_t count = stream.Read(std::as_writable_bytes(part)) / width;
    if (count == 0) break;
    std::copy_n(narrow.begin(), count, &out[done]);
    done += count;
  }
  return out.first(done);
}

}  // namespace sluice
