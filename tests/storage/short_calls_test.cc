// The system's own pread and pwrite may move fewer bytes than were asked for, or be interrupted.
// The linker sends them here first.
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>

#include "storage/import/import.h"
#include "storage/verify/verify.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

std::atomic<bool> shortening = false;
std::atomic<uint64_t> shortened = 0;

// A third of the calls are interrupted. Direct I/O moves whole blocks.
template <typename Call>
ssize_t Shortened(size_t size, const Call& call) {
  if (!shortening) return call(size);
  if (++shortened % 3 != 0) return call(size % kBlockBytes == 0 ? kBlockBytes : (size + 1) / 2);
  errno = EINTR;
  return -1;
}

TEST(ShortCalls, ChangeNothingThatIsWrittenOrRead) {
  const Sandbox box({.io = IoBackend::kPread});
  std::string edges;
  for (int i = 0; i < 20'000; ++i) edges += fmt::format("u{},u{}\n", i, i * 7 % 20'011);
  WriteBytes(box.folder / "edges.csv", edges);
  const ImportOptions options{.edges = {box.folder / "edges.csv"}};
  const std::string digest = Import(box.resources, box.folder / "whole", options).info.digest;
  shortening = true;
  const std::shared_ptr<void> end(nullptr, [](void*) { shortening = false; });
  EXPECT_EQ(Import(box.resources, box.folder / "short", options).info.digest, digest);
  VerifyDataset(box.resources, box.folder / "short");
  EXPECT_GT(shortened, 300);
}

}  // namespace
}  // namespace sluice::test

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" ssize_t __real_pread(int fd, void* out, size_t size, off_t offset);
extern "C" ssize_t __real_pwrite(int fd, const void* data, size_t size, off_t offset);

extern "C" ssize_t __wrap_pread(int fd, void* out, size_t size, off_t offset) {
  return sluice::test::Shortened(size,
                                 [&](size_t some) { return __real_pread(fd, out, some, offset); });
}

extern "C" ssize_t __wrap_pwrite(int fd, const void* data, size_t size, off_t offset) {
  return sluice::test::Shortened(
      size, [&](size_t some) { return __real_pwrite(fd, data, some, offset); });
}
// NOLINTEND(bugprone-reserved-identifier)
