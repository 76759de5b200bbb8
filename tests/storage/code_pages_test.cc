#include "storage/base/code_pages.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "storage/base/arithmetic.h"
#include "storage/base/machine.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// As a page cache of large folios does at a start. Returns false on Linux before 5.14.
bool MapAllCode() {
  const auto populate = [](dl_phdr_info* object, size_t /*size*/, void* /*unused*/) {
    constexpr int kPopulateRead = 22;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      const uint64_t begin = RoundDown(object->dlpi_addr + segment.p_vaddr, getpagesize());
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
      if (madvise(reinterpret_cast<void*>(begin), segment.p_memsz, kPopulateRead) != 0 &&
          segment.p_memsz > MiB(1)) {
        return 1;
      }
    }
    return 0;
  };
  return dl_iterate_phdr(populate, nullptr) == 0;
}

TEST(CodePages, DoNotCountInTheRestAndAreReleased) {
  const uint64_t rest = ReleaseCodePages();
  const uint64_t before = ResidentBytes();
  if (!MapAllCode()) GTEST_SKIP() << "this kernel has no MADV_POPULATE_READ";
  const uint64_t code = ResidentBytes() - before;
  ASSERT_GT(code, MiB(2));
  EXPECT_LT(ReleaseCodePages(), rest + (code / 4));
  EXPECT_LT(ResidentBytes(), before + (code / 2));
}

TEST(CodePages, TheRestCountsData) {
  const uint64_t rest = ReleaseCodePages();
  BufferManager memory(MiB(64));
  const Buffer data = memory.Allocate(MiB(32), "a test");
  std::ranges::fill(data.span(), std::byte{1});
  EXPECT_GE(ReleaseCodePages(), rest + MiB(31));
  EXPECT_EQ(data.span().back(), std::byte{1});
}

}  // namespace
}  // namespace sluice::test
