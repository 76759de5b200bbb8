#include "storage/io/mapped_read.h"

#include <sys/mman.h>

#include <boost/interprocess/mapped_region.hpp>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace sluice {
namespace {

namespace ipc = boost::interprocess;

constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, since Linux 5.14.

// Lets Boost map a file that the file system has opened.
struct Mappable {
  ipc::mapping_handle_t get_mapping_handle() const {
    return ipc::ipcdetail::mapping_handle_from_file_handle(descriptor);
  }

  int descriptor;
};

ipc::mapped_region MapWindow(const File& file, uint64_t offset, size_t size) {
  try {
    return {Mappable{file.descriptor()}, ipc::read_only, static_cast<ipc::offset_t>(offset), size};
  } catch (const ipc::interprocess_exception& error) {
    FailSystemCall(file.path(), "map", error.get_native_error());
  }
}

}  // namespace

void ReadThroughMapping(const File& file, const ReadRequest& request) {
  const uint64_t file_size = file.Size();
  if (request.offset + request.out.size() > file_size) FailTruncated(file.path(), file_size);
  for (size_t done = 0; done < request.out.size(); done += kMappedWindowBytes) {
    const size_t size = std::min<size_t>(kMappedWindowBytes, request.out.size() - done);
    ipc::mapped_region window = MapWindow(file, request.offset + done, size);
    // Read exactly the window, and no more.
    window.advise(ipc::mapped_region::advice_random);
    window.advise(ipc::mapped_region::advice_willneed);
    // Faulting the pages in through madvise turns a disk error into a result instead of SIGBUS.
    if (madvise(window.get_address(), size, kPopulateRead) != 0 && errno == EFAULT) {
      FailSystemCall(file.path(), "read", EIO);
    }
    std::memcpy(&request.out[done], window.get_address(), size);
  }
}

}  // namespace sluice
