#include "storage/memory/page_pool.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>

namespace sluice {
namespace {

constexpr uint64_t kPoolMappingBytes = 256 * kBlockBytes;

std::byte* PopBuffer(std::vector<std::byte*>& buffers) {
  if (buffers.empty()) return nullptr;
  std::byte* const data = buffers.back();
  buffers.pop_back();
  return data;
}

// AddressSanitizer is told which buffers are in use, as it is by malloc.
std::byte* HandOut(std::byte* data, uint64_t bytes) {
  if (data != nullptr) ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  return data;
}

}  // namespace

PagePool::~PagePool() {
  for (void* const mapping : mappings_) {
    ASAN_UNPOISON_MEMORY_REGION(mapping, kPoolMappingBytes);
    munmap(mapping, kPoolMappingBytes);
  }
}

std::byte* PagePool::TakeIdle(uint64_t bytes) {
  return HandOut(PopBuffer(classes_[bytes / kBlockBytes].idle), bytes);
}

std::byte* PagePool::TakeFresh(uint64_t bytes) {
  std::vector<std::byte*>& fresh = classes_[bytes / kBlockBytes].fresh;
  if (fresh.empty()) {
    void* const mapping = mmap(nullptr, kPoolMappingBytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    madvise(mapping, kPoolMappingBytes, MADV_NOHUGEPAGE);  // Advice only.
    mappings_.push_back(mapping);
    ASAN_POISON_MEMORY_REGION(mapping, kPoolMappingBytes);
    for (uint64_t i = kPoolMappingBytes / bytes; i-- > 0;)
      fresh.push_back(static_cast<std::byte*>(mapping) + (i * bytes));
  }
  return HandOut(PopBuffer(fresh), bytes);
}

void PagePool::Free(std::byte* data, uint64_t bytes) {
  ASAN_POISON_MEMORY_REGION(data, bytes);
  classes_[bytes / kBlockBytes].idle.push_back(data);
}

uint64_t PagePool::DropOne() {
  auto* const most =
      std::ranges::max_element(classes_, {}, [](const SizeClass& one) { return one.idle.size(); });
  std::byte* const data = PopBuffer(most->idle);
  if (data == nullptr) return 0;
  const uint64_t bytes = (most - classes_.begin()) * kBlockBytes;
  madvise(data, bytes, MADV_DONTNEED);
  most->fresh.push_back(data);
  return bytes;
}

}  // namespace sluice
