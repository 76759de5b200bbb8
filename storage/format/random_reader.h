#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "storage/format/block_file.h"

namespace sluice {

// Reads small pieces of a block file in any order, verified, through a few cached windows. A read
// far from the last takes one block from the disk, and one that is near takes a whole window. So
// it suits searches, and walks that skip much. It is for one thread.
class RandomReader {
 public:
  static constexpr uint64_t kUsualWindow = KiB(64);

  static uint64_t Footprint(uint64_t file_bytes, uint64_t window_bytes = kUsualWindow);

  // `file` outlives the reader. `window_bytes` is a multiple of kBlockBytes.
  RandomReader(BufferManager& memory, const BlockFile& file, uint64_t window_bytes = kUsualWindow);

  // Fills `out` from `offset` on. Throws kDamaged if that leads past the end of the file.
  void Read(uint64_t offset, std::span<std::byte> out) {
    const Window& last = windows_.front();
    if (offset >= last.bytes.begin && offset < last.bytes.end &&
        out.size() <= last.bytes.end - offset) {
      std::memcpy(out.data(), last.data + (offset - last.bytes.begin), out.size());
    } else {
      ReadSlowly(offset, out);
    }
  }

  // An element of a file that is an array of T.
  template <typename T>
  T At(uint64_t index) {
    T value{};
    Read(index * sizeof(T), std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  // An element of a file of unsigned integers of `width` bytes, 4 or 8.
  uint64_t IdAt(uint64_t index, uint32_t width) {
    return width == sizeof(uint32_t) ? At<uint32_t>(index) : At<uint64_t>(index);
  }

 private:
  struct Window {
    Range bytes;  // The bytes of the file that `data` holds.
    std::byte* data = nullptr;
  };

  void ReadSlowly(uint64_t offset, std::span<std::byte> out);
  const Window& WindowWith(uint64_t offset);

  const BlockFile& file_;
  uint64_t window_bytes_;
  Buffer buffer_;
  std::array<Window, 4> windows_;  // The windows, from the one used last.
};

}  // namespace sluice
