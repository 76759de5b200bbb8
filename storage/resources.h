#pragma once

#include "sluice/runtime.h"
#include "storage/base/monitor.h"
#include "storage/base/thread_pool.h"
#include "storage/io/file_system.h"
#include "storage/io/scratch.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// What one operation works with. Every member is thread-safe, and outlives the operation.
struct Resources {
  FileSystem& fs;
  BufferManager& memory;
  ThreadPool& pool;
  ScratchSpace& scratch;
  Monitor& monitor;
  IoBackend io = IoBackend::kAuto;
};

}  // namespace sluice
