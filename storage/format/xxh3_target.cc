// CMake compiles this once for each vector unit, under the name in SLUICE_XXH3_FUNCTION.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstddef>
#include <cstdint>

namespace sluice {

// NOLINTNEXTLINE(misc-use-internal-linkage): checksum.cc declares it.
uint64_t SLUICE_XXH3_FUNCTION(const void* data, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(data, size, seed);
}

}  // namespace sluice
