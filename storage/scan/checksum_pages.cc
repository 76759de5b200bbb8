#include "storage/scan/checksum_pages.h"

#include <algorithm>

namespace sluice {

ChecksumPages::ChecksumPages(BufferManager& memory, size_t pages)
    : checksums_(memory.AllocateArray<uint32_t>(pages * kBlocksPerPage, "checksums")) {}

void ChecksumPages::Turn(const BlockFile& file, ChunkKey key) {
  if (const auto found = std::ranges::find(loaded_, key); found != loaded_.end()) {
    current_ = found - loaded_.begin();
    return;
  }
  // When full, replace the page just used: scans ascend, so it is the one needed last.
  if (loaded_.size() < checksums_.size() / kBlocksPerPage) {
    current_ = loaded_.size();
    loaded_.emplace_back();
  }
  loaded_[current_] = {.file = UINT64_MAX};  // In case the read throws.
  const uint64_t count = std::min(kBlocksPerPage, file.blocks() - (key.index * kBlocksPerPage));
  const auto page = checksums_.span().subspan(current_ * kBlocksPerPage, count);
  file.sums().ReadExactly(key.index * kPageBytes, std::as_writable_bytes(page));
  loaded_[current_] = key;
}

}  // namespace sluice
