#include "storage/format/checksum.h"

#include <fmt/format.h>

#include <bit>

#include "storage/io/file_system.h"

namespace sluice {

static_assert(std::endian::native == std::endian::little, "files are little-endian");

// These functions are defined in xxh3_target.cc.
uint64_t Xxh3Baseline(const void* data, size_t size, uint64_t seed);
uint64_t Xxh3Avx2(const void* data, size_t size, uint64_t seed);
uint64_t Xxh3Avx512(const void* data, size_t size, uint64_t seed);

uint64_t Hash(std::span<const std::byte> data, uint64_t seed) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return Xxh3Avx512(data.data(), data.size(), seed);
  if (__builtin_cpu_supports("avx2")) return Xxh3Avx2(data.data(), data.size(), seed);
#endif
  return Xxh3Baseline(data.data(), data.size(), seed);
}

uint32_t BlockChecksum(const std::byte* block, uint64_t index) {
  return static_cast<uint32_t>(Hash({block, kBlockBytes}) + index);
}

std::string HexDigest(uint64_t hash) { return fmt::format("{:016x}", hash); }

}  // namespace sluice
