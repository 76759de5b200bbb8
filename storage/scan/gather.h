#pragma once

#include <cstdint>
#include <span>

#include "storage/format/block_file.h"
#include "storage/scan/scanner.h"

namespace sluice {

// For a file that passes its checksums and still holds a value that cannot be right.
[[noreturn]] void FailOutOfRange(const BlockFile& file);

// Treats `file` as an array of unsigned integers of `width` bytes, 4 or 8, and replaces each index
// in each list by the element there. All lists share one scan. Each list ascends, repeats allowed.
// An index past the end, or an element that is not below `element_limit`, throws kDamaged.
void GatherInPlace(Scanner& scanner, const BlockFile& file, uint32_t width, uint64_t element_limit,
                   std::span<const std::span<uint64_t>> lists);

}  // namespace sluice
