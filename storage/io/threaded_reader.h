#pragma once

#include <memory>

#include "storage/io/reader.h"

namespace sluice {

using BlockingRead = void (*)(const File& file, const ReadRequest& request);

// A reader whose `threads` each run one blocking read at a time.
std::unique_ptr<Reader> OpenThreadedReader(IoBackend backend, int threads, BlockingRead read);

}  // namespace sluice
