// Numbers in a message. A varint has seven bits in each byte, lowest first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "sluice/error.h"

namespace sluice {

inline constexpr size_t kMostIdVarintBytes = 6;  // The longest varint of a node.
inline constexpr size_t kMostVarintBytes = 10;

// Writes numbers into a buffer. The caller sees to it that there is room.
class Packer {
 public:
  explicit Packer(std::span<std::byte> buffer) : buffer_(buffer), next_(buffer.data()) {}

  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) *next_++ = static_cast<std::byte>(value | 0x80);
    *next_++ = static_cast<std::byte>(value);
  }
  void Float(float value) {
    std::memcpy(next_, &value, sizeof(value));
    next_ += sizeof(value);
  }

  std::span<std::byte> packed() const { return {buffer_.data(), next_}; }
  size_t room() const { return buffer_.size() - packed().size(); }

 private:
  std::span<std::byte> buffer_;
  std::byte* next_;
};

// Reads numbers from a buffer. It throws kUsage rather than read past the end.
class Unpacker {
 public:
  explicit Unpacker(std::span<const std::byte> bytes) : rest_(bytes) {}

  [[noreturn]] static void FailMalformed() {
    throw Error(ErrorKind::kUsage, "the request is malformed");
  }

  bool empty() const { return rest_.empty(); }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = std::to_integer<uint64_t>(*Take(1));
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    FailMalformed();
  }
  // The next of some values that ascend and stay below `limit`.
  uint64_t After(uint64_t last, uint64_t limit) {
    const uint64_t step = Varint();
    if (step >= limit - last) FailMalformed();
    return last + step;
  }
  float Float() {
    float value = 0;
    std::memcpy(&value, Take(sizeof(value)), sizeof(value));
    return value;
  }

 private:
  const std::byte* Take(size_t bytes) {
    if (rest_.size() < bytes) FailMalformed();
    rest_ = rest_.subspan(bytes);
    return rest_.data() - bytes;
  }

  std::span<const std::byte> rest_;
};

}  // namespace sluice
