// The first rank makes an anonymous file, and the others open it through its /proc entry. A POSIX
// shared memory object would have a name for a crash to leave, and in a container only 64 MiB.
#include "net/ranks/shared_memory.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <filesystem>
#include <random>

namespace sluice {
namespace {

namespace ipc = boost::interprocess;

struct Segment {
  Segment() = default;
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment() {
    if (descriptor >= 0) close(descriptor);
  }

  int descriptor = -1;
  Reservation claim;
  ipc::mapped_region region;
};

// In another namespace of process ids, the same path would be some other file.
bool Map(const std::string& path, const std::string& tag, Segment& segment) {
  std::error_code error;
  if (std::filesystem::read_symlink(path, error).string().find(tag) == std::string::npos) {
    return false;
  }
  try {
    segment.region = {ipc::file_mapping(path.c_str(), ipc::read_write), ipc::read_write};
  } catch (const ipc::interprocess_exception&) {
    return false;
  }
  return true;
}

}  // namespace

std::optional<Payload> ShareMemory(BufferManager& memory, Channel& host, uint64_t bytes) {
  auto segment = std::make_shared<Segment>();
  segment->claim = memory.Reserve(bytes, "the shared cache");
  std::random_device random;
  const std::string tag = host.Broadcast(fmt::format("sluice-{:08x}{:08x}", random(), random()), 0);
  std::string path;
  if (host.rank() == 0) {
    segment->descriptor = memfd_create(tag.c_str(), MFD_CLOEXEC);
    if (segment->descriptor >= 0 && ftruncate(segment->descriptor, static_cast<off_t>(bytes)) == 0)
      path = fmt::format("/proc/{}/fd/{}", getpid(), segment->descriptor);
  }
  const bool mapped = Map(host.Broadcast(path, 0), tag, *segment);
  if (host.Least(mapped ? 1 : 0) == 0) return std::nullopt;
  madvise(segment->region.get_address(), bytes, MADV_HUGEPAGE);  // Advice only.
  return Payload{{static_cast<std::byte*>(segment->region.get_address()), bytes}, segment};
}

}  // namespace sluice
