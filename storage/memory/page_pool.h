// Buffers of a few pages, whose resident size is known exactly.
//
// A window of typed batches holds tens of thousands of them. malloc would keep their pages once
// they were freed, and a mapping for each would pass the kernel's limit on mappings. So buffers of
// one size are cut from shared mappings, and each can give its own pages back.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "storage/base/block_size.h"

namespace sluice {

// Every size is a multiple of kBlockBytes, and below kEndBytes. It is not thread-safe.
class PagePool {
 public:
  static constexpr uint64_t kEndBytes = 16 * kBlockBytes;

  PagePool() = default;
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;
  ~PagePool();

  // A buffer that was freed and still has its pages, or null.
  std::byte* TakeIdle(uint64_t bytes);
  // A buffer that has no pages yet, or null if the system refuses.
  std::byte* TakeFresh(uint64_t bytes);
  // The buffer becomes idle.
  void Free(std::byte* data, uint64_t bytes);
  // Gives the pages of one idle buffer back to the system. Returns its size, or 0 if none is idle.
  uint64_t DropOne();

 private:
  struct SizeClass {
    std::vector<std::byte*> idle;
    std::vector<std::byte*> fresh;
  };

  std::array<SizeClass, kEndBytes / kBlockBytes> classes_;  // By the number of pages.
  std::vector<void*> mappings_;
};

}  // namespace sluice
