#include "storage/format/random_reader.h"

#include <algorithm>
#include <tuple>

#include "storage/base/fail.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

// A file that fits in one window needs no other.
uint64_t WindowsBytes(uint64_t file_bytes, uint64_t window_bytes, size_t windows) {
  return file_bytes <= window_bytes ? RoundUp(file_bytes, kBlockBytes) : windows * window_bytes;
}

}  // namespace

uint64_t RandomReader::Footprint(uint64_t file_bytes, uint64_t window_bytes) {
  return BufferManager::Charge(
      WindowsBytes(file_bytes, window_bytes, std::tuple_size_v<decltype(windows_)>));
}

RandomReader::RandomReader(BufferManager& memory, const BlockFile& file, uint64_t window_bytes)
    : file_(file), window_bytes_(window_bytes) {
  buffer_ =
      memory.Allocate(WindowsBytes(file.bytes(), window_bytes, windows_.size()), "a read buffer");
  const uint64_t stride = file.bytes() <= window_bytes ? 0 : window_bytes;
  for (size_t i = 0; i < windows_.size(); ++i) windows_.at(i).data = buffer_.data() + (i * stride);
}

void RandomReader::ReadSlowly(uint64_t offset, std::span<std::byte> out) {
  if (offset > file_.bytes() || out.size() > file_.bytes() - offset) {
    Fail(ErrorKind::kDamaged, "{}: is damaged: another file points past its end; import it again",
         file_.data().path().string());
  }
  while (!out.empty()) {
    const Window& window = WindowWith(offset);
    const size_t size = std::min<uint64_t>(out.size(), window.bytes.end - offset);
    std::memcpy(out.data(), window.data + (offset - window.bytes.begin), size);
    out = out.subspan(size);
    offset += size;
  }
}

const RandomReader::Window& RandomReader::WindowWith(uint64_t offset) {
  const auto holds = [&](const Window& one) { return offset - one.bytes.begin < one.bytes.size(); };
  const auto is_near = [&](const Window& one) {
    return offset + window_bytes_ > one.bytes.begin && offset < one.bytes.end + window_bytes_;
  };
  auto* found = std::ranges::find_if(windows_, holds);
  if (found == windows_.end()) {
    const uint64_t size = std::ranges::any_of(windows_, is_near) ? window_bytes_ : kBlockBytes;
    const uint64_t begin = RoundDown(offset, size);
    const uint64_t end = std::min(begin + size, file_.bytes());
    (--found)->bytes = {};
    ReadBlocks(file_, begin, {found->data, RoundUp(end - begin, kBlockBytes)});
    found->bytes = {begin, end};
  }
  std::rotate(windows_.begin(), found, found + 1);
  return windows_.front();
}

}  // namespace sluice
