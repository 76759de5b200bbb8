// XXH3, with the widest vector unit that the processor has. All units give the same value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace sluice {

uint64_t Hash(std::span<const std::byte> data, uint64_t seed = 0);

// The checksum of block `index` of a file. A good block in the wrong place fails it.
uint32_t BlockChecksum(const std::byte* block, uint64_t index);

// A hash as sixteen hex digits.
std::string HexDigest(uint64_t hash);

}  // namespace sluice
