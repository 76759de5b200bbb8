#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <future>
#include <span>

#include "storage/memory/buffer_manager.h"

namespace sluice {

// Bytes that are read once, from start to end. While the caller takes from one buffer, another
// thread fills the other: from a file, a pipe, or a decoder that itself reads a stream.
class ByteStream {
 public:
  // Fills its argument unless the bytes end first, and returns how many it wrote. The argument is
  // fit for direct I/O. Calls come one at a time, and an error reaches the stream's reader.
  using Fill = std::function<size_t(std::span<std::byte>)>;

  // A stream's memory. `buffer_bytes` is a multiple of kBlockBytes.
  static uint64_t Footprint(uint64_t buffer_bytes);

  ByteStream(BufferManager& memory, uint64_t buffer_bytes, Fill fill);
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  // Some of the next bytes, or none at the end. They are valid until a call that finds them all
  // consumed.
  std::span<const std::byte> Peek() {
    if (ready_.empty()) Turn();
    return ready_;
  }
  // Passes over `bytes` bytes. Requires bytes <= Peek().size().
  void Consume(size_t bytes) { ready_ = ready_.subspan(bytes); }

  // As Peek, for a stream of values whose size divides the buffer's.
  template <typename T>
  std::span<const T> PeekValues() {
    const std::span<const std::byte> bytes = Peek();
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  // Read and Skip return less than was asked for only at the end.
  size_t Read(std::span<std::byte> out);
  uint64_t Skip(uint64_t bytes);

  template <typename T>
  bool ReadValue(T& value) {
    if (ready_.size() < sizeof(T)) {
      return Read(std::as_writable_bytes(std::span(&value, 1))) == sizeof(T);
    }
    std::memcpy(&value, ready_.data(), sizeof(T));
    Consume(sizeof(T));
    return true;
  }

  // The next `spare.size()` bytes in one piece: in place if they can be, else copied to `spare`.
  std::span<const std::byte> Take(std::span<std::byte> spare) {
    if (Peek().size() < spare.size()) return spare.first(Read(spare));
    const std::span<const std::byte> taken = ready_.first(spare.size());
    Consume(taken.size());
    return taken;
  }

  uint64_t position() const { return delivered_ - ready_.size(); }

 private:
  void StartFill();
  void Turn();

  Fill fill_;
  Buffer front_;
  Buffer back_;
  std::span<const std::byte> ready_;
  uint64_t delivered_ = 0;
  // The fill under way. It is last, so that its destructor waits before the buffers go.
  std::future<size_t> filling_;
};

}  // namespace sluice
