#pragma once

#include <memory>

#include "storage/io/reader.h"

namespace sluice {

// Throws kSystem, with the reason, where the kernel or a container does not allow io_uring.
std::unique_ptr<Reader> OpenUringReader();

}  // namespace sluice
