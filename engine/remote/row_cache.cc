#include "engine/remote/row_cache.h"

#include <algorithm>
#include <cstring>

namespace sluice {
namespace {

constexpr uint64_t kMostRows = uint64_t{1} << 31;
constexpr uint64_t kLeastRequestsToFill = 8;
constexpr uint64_t kBestShare = 4;

}  // namespace

uint64_t RowCache::Footprint(uint64_t rows, uint64_t row_bytes) {
  return BufferManager::Charge(rows * row_bytes) + (2 * BufferManager::Charge(rows * 8));
}

uint64_t RowCache::MostRowsWithin(uint64_t bytes, uint64_t row_bytes, uint64_t nodes) {
  return MostWithin(std::min(nodes, kMostRows), bytes,
                    [&](uint64_t rows) { return Footprint(rows, row_bytes); });
}

RowCache::RowCache(BufferManager& memory, uint64_t rows, uint64_t row_bytes, uint64_t nodes)
    : row_bytes_(row_bytes),
      holds_all_(rows == nodes),
      rows_(memory.Allocate(rows * row_bytes, "the feature cache")),
      nodes_(memory.AllocateArray<NodeId>(rows, "the feature cache")),
      table_(memory.AllocateArray<uint32_t>(2 * rows, "the feature cache")) {
  std::ranges::fill(table_, kAbsent);
}

uint64_t RowCache::Quota(uint64_t absent) const {
  if (holds_all_) return absent;
  return std::min({nodes_.size() - size_, CeilDiv(nodes_.size(), kLeastRequestsToFill),
                   CeilDiv(absent, kBestShare)});
}

void RowCache::Add(NodeId node, const std::byte* row) {
  const std::scoped_lock lock(adding_);
  if (size_ == nodes_.size()) return;
  size_t at = Home(node);
  for (; table_[at] != kAbsent; at = at + 1 == table_.size() ? 0 : at + 1) {
    if (nodes_[table_[at]] == node) return;
  }
  nodes_[size_] = node;
  std::memcpy(rows_.data() + (size_ * row_bytes_), row, row_bytes_);
  std::atomic_ref(table_[at]).store(size_++, std::memory_order_release);
}

}  // namespace sluice
