#pragma once

#include <memory>

#include "storage/io/reader.h"

namespace sluice {

// A reader on io_uring. Throws kSystem, with the reason, where the kernel or a container does not
// allow io_uring.
std::unique_ptr<Reader> OpenUringReader();

}  // namespace sluice
