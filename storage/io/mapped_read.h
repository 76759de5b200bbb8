#pragma once

#include <cstdint>

#include "sluice/runtime.h"
#include "storage/io/reader.h"

namespace sluice {

inline constexpr uint64_t kMappedWindowBytes = MiB(1);

// Fills the request by mapping a window of the file, copying it and unmapping it, until done.
void ReadThroughMapping(const File& file, const ReadRequest& request);

}  // namespace sluice
