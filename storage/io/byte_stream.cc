#include "storage/io/byte_stream.h"

#include <algorithm>
#include <utility>

namespace sluice {

uint64_t ByteStream::Footprint(uint64_t buffer_bytes) {
  return 2 * BufferManager::Charge(buffer_bytes);
}

ByteStream::ByteStream(BufferManager& memory, uint64_t buffer_bytes, Fill fill)
    : fill_(std::move(fill)),
      front_(memory.Allocate(buffer_bytes, "a read buffer")),
      back_(memory.Allocate(buffer_bytes, "a read buffer")),
      // The first buffer is filled by whoever first wants it: there is nothing to overlap with.
      filling_(std::async(std::launch::deferred, std::ref(fill_), back_.span())) {}

void ByteStream::StartFill() {
  filling_ = std::async(std::launch::async, std::ref(fill_), back_.span());
}

void ByteStream::Turn() {
  if (!filling_.valid()) return;
  const size_t size = filling_.get();
  std::swap(front_, back_);
  ready_ = front_.span().first(size);
  delivered_ += size;
  if (size == front_.size()) StartFill();
}

size_t ByteStream::Read(std::span<std::byte> out) {
  size_t done = 0;
  while (done < out.size() && !Peek().empty()) {
    const size_t size = std::min(out.size() - done, ready_.size());
    std::memcpy(&out[done], ready_.data(), size);
    Consume(size);
    done += size;
  }
  return done;
}

uint64_t ByteStream::Skip(uint64_t bytes) {
  uint64_t done = 0;
  while (done < bytes && !Peek().empty()) {
    const size_t size = std::min<uint64_t>(bytes - done, ready_.size());
    Consume(size);
    done += size;
  }
  return done;
}

}  // namespace sluice
