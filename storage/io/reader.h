// Asynchronous reads: io_uring, a pool of threads that call pread, or mapped windows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "sluice/runtime.h"
#include "storage/io/file_system.h"

namespace sluice {

// One read, whose offset, size and address are multiples of kBlockBytes.
struct ReadRequest {
  uint64_t offset = 0;
  std::span<std::byte> out;
};

// Reads are submitted in groups, and groups are awaited in the order of submission.
// One thread at a time uses a reader, and drains it before the buffers go or another thread comes.
class Reader {
 public:
  // The most reads that may be submitted and not yet awaited.
  static constexpr size_t kMaxReads = 1024;

  virtual ~Reader() = default;

  virtual void Submit(const File& file, std::span<const ReadRequest> group) = 0;
  // Waits until the oldest group is read in full. A failed read, or the end of the file, throws.
  virtual void Await() = 0;
  // Forgets every group. When it returns, no read is pending.
  virtual void Drain() noexcept = 0;

  virtual IoBackend backend() const = 0;
};

// The memory that a reader takes beyond the caller's buffers: rings, stacks and mapped windows.
uint64_t ReaderFootprint(IoBackend backend);

struct OpenedReader {
  std::unique_ptr<Reader> reader;
  std::string fallback;  // Why kAuto did not give io_uring, if it did not.
};

// Opens a reader. A back end that was asked for by name and does not work here is an error.
OpenedReader OpenReader(IoBackend backend);

}  // namespace sluice
