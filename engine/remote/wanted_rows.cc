#include "engine/remote/wanted_rows.h"

#include <algorithm>
#include <bit>

namespace sluice {
namespace {

constexpr uint64_t kStretch = 1 << 16;
constexpr size_t kWords = kStretch / 64;

}  // namespace

uint64_t WantedRows::Footprint() {
  return BufferManager::Charge(kStretch / 8) + ChargeFor<uint32_t>(kStretch);
}

WantedRows::WantedRows(BufferManager& memory, std::span<const RowRequest> requests,
                       EdgeKeys edge_keys, bool distinct)
    : edge_keys_(edge_keys),
      distinct_(distinct),
      word_(kWords),
      marks_(memory.AllocateArray<uint64_t>(kWords, "a request")),
      counts_(memory.AllocateArray<uint32_t>(kStretch, "a request")) {
  for (const RowRequest& request : requests) rest_.push_back(request.keys);
  std::ranges::fill(marks_, 0);
  std::ranges::fill(counts_, 0);
}

bool WantedRows::MarkStretch() {
  std::erase_if(rest_, [](std::span<const uint64_t> keys) { return keys.empty(); });
  if (rest_.empty()) return false;
  base_ = UINT64_MAX;
  for (const auto keys : rest_) base_ = std::min(base_, edge_keys_.SourceOf(keys.front()));
  for (std::span<const uint64_t>& keys : rest_) {
    size_t i = 0;
    for (; i < keys.size() && edge_keys_.SourceOf(keys[i]) - base_ < kStretch; ++i) {
      const uint64_t at = edge_keys_.SourceOf(keys[i]) - base_;
      marks_[at / 64] |= uint64_t{1} << (at % 64);
      ++counts_[at];
    }
    keys = keys.subspan(i);
  }
  word_ = 0;
  return true;
}

size_t WantedRows::Next(std::span<NodeId> nodes, std::span<uint32_t> counts) {
  size_t size = 0;
  while (size < nodes.size() && (word_ < kWords || MarkStretch())) {
    uint64_t& marks = marks_[word_];
    for (; marks != 0 && size < nodes.size(); ++size) {
      const uint64_t at = (word_ * 64) + std::countr_zero(marks);
      nodes[size] = base_ + at;
      counts[size] = counts_[at];
      counts_[at] = distinct_ ? 0 : counts_[at] - 1;
      if (counts_[at] == 0) marks &= marks - 1;
    }
    if (marks == 0) ++word_;
  }
  return size;
}

}  // namespace sluice
