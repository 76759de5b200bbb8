#include "storage/io/reader.h"

#include "storage/base/fail.h"
#include "storage/io/mapped_read.h"
#include "storage/io/threaded_reader.h"
#include "storage/io/uring_reader.h"

namespace sluice {
namespace {

constexpr int kPreadThreads = 32;
constexpr int kMmapThreads = 4;

std::unique_ptr<Reader> OpenPreadReader() {
  return OpenThreadedReader(IoBackend::kPread, kPreadThreads,
                            [](const File& file, const ReadRequest& request) {
                              file.ReadExactly(request.offset, request.out);
                            });
}

}  // namespace

uint64_t ReaderFootprint(IoBackend backend) {
  return MiB(1) + (backend == IoBackend::kMmap ? kMmapThreads * kMappedWindowBytes : 0);
}

OpenedReader OpenReader(IoBackend backend) {
  if (backend == IoBackend::kPread) return {.reader = OpenPreadReader()};
  if (backend == IoBackend::kMmap) {
    return {.reader = OpenThreadedReader(backend, kMmapThreads, ReadThroughMapping)};
  }
  try {
    return {.reader = OpenUringReader()};
  } catch (const Error& error) {
    if (backend == IoBackend::kUring) {
      Fail(ErrorKind::kSystem, "io_uring does not work here ({}); pass --io pread", error.what());
    }
    return {.reader = OpenPreadReader(),
            .fallback = fmt::format("io_uring does not work here ({}), so reads use a pread pool",
                                    error.what())};
  }
}

}  // namespace sluice
