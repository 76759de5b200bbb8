#include "engine/partition/weighted_graph.h"

#include <algorithm>
#include <cstring>

#include "storage/scan/gather.h"

namespace sluice::partition {

Batch Batch::Slice(size_t index) const {
  const auto cut = [&](uint64_t link) {
    return std::lower_bound(offsets + begin, offsets + end, offsets[begin] + link) - offsets;
  };
  const Range range = ShareOf(links(), slices(), index);
  Batch slice = *this;
  slice.begin = cut(range.begin);
  slice.end = cut(range.end);
  return slice;
}

uint64_t WeightsFootprint(const Sizes& sizes) {
  if (!sizes.weighted && sizes.constraints == 1) return 0;
  return ChargeFor<uint64_t>(sizes.nodes * sizes.constraints);
}

NodeWeights WeightsOf(const Job& job, const Level& level) {
  if (!level.node_weights) return {};
  return {job.Load<uint64_t>(*level.node_weights), job.balance.constraints};
}

uint64_t WeightedGraph::Footprint(const Sizes& sizes, Holding holding) {
  const uint64_t link_bytes = sizes.weighted ? 2 * sizeof(Node) : sizeof(Node);
  const uint64_t held = holding == Holding::kNever ? 0 : std::min(sizes.links, sizes.chunk_links);
  return sizes.PerNode<uint64_t>() + WeightsFootprint(sizes) +
         BufferManager::Charge(held * link_bytes) +
         BufferManager::Charge(sizes.max_degree * link_bytes);
}

WeightedGraph::WeightedGraph(const Job& job, const Level& level, Holding holding)
    : job_(job),
      level_(level),
      offsets_(job.Load<uint64_t>(*level.offsets)),
      weights_(WeightsOf(job, level)),
      long_list_(job.NewArray<std::byte>(level.max_degree * link_bytes())) {
  bool sound = offsets_[0] == 0 && offsets_[nodes()] == level.links;
  for (Node node = 0; node < nodes(); ++node) sound &= degree(node) <= level.max_degree;
  if (!sound) FailOutOfRange(*level.offsets);
  if (holding == Holding::kIfItFits && level.links <= job.sizes.chunk_links) {
    held_ = job.Load<std::byte>(*level.lists);
    job.Hold(level.links);
  }
}

BlockSet WeightedGraph::BlocksOf(const NodeMarks* wanted) const {
  // Where a block holds several wanted lists on average, few would be spared.
  const BlockFile& file = *level_.lists;
  if (wanted == nullptr || wanted->Count() > 4 * file.blocks()) return BlockSet({0, file.bytes()});
  BlockSet blocks(job_.resources.memory, file.bytes());
  wanted->ForEach([&](Node node) {
    if (degree(node) > 0) blocks.Add(offsets_[node] * link_bytes(), degree(node) * link_bytes());
  });
  return blocks;
}

void WeightedGraph::Scan(const NodeMarks* wanted, const std::function<void(const Batch&)>& visit) {
  const bool dense = wanted == nullptr || wanted->Count() > nodes() / 4 * 3;
  const Batch all{0, nodes(), wanted, offsets_.data(), nullptr, 0, level_.weighted, dense};
  Node next = all.Next(0);
  const auto emit = [&](Node end, const std::byte* lists, uint64_t first_link) {
    visit({next, end, wanted, offsets_.data(), reinterpret_cast<const uint32_t*>(lists), first_link,
           level_.weighted, dense});
    next = all.Next(end);
  };
  const auto take = [&](const Piece& piece) {
    const Range links{piece.offset / link_bytes(), piece.end() / link_bytes()};
    while (next < nodes() && offsets_[next] < links.end) {
      const Range list{offsets_[next], offsets_[next + 1]};
      if (list.begin >= links.begin && list.end <= links.end) {
        const uint64_t* beyond = std::upper_bound(&offsets_[next], offsets_.end(), links.end);
        emit(beyond - offsets_.data() - 1, piece.bytes.data(), links.begin);
        continue;
      }
      const Range both{std::max(list.begin, links.begin), std::min(list.end, links.end)};
      std::memcpy(&long_list_[(both.begin - list.begin) * link_bytes()],
                  &piece.bytes[(both.begin - links.begin) * link_bytes()],
                  both.size() * link_bytes());
      if (list.end > links.end) return;
      emit(next + 1, long_list_.data(), list.begin);
    }
  };
  if (next == nodes()) return;
  if (held_.size() == 0) {
    job_.scanner.Scan(*level_.lists, BlocksOf(wanted), [&](std::span<const Piece> pieces) {
      for (const Piece& piece : pieces) take(piece);
    });
    return;
  }
  for (uint64_t offset = 0; offset < held_.size(); offset += kChunkBytes) {
    job_.resources.monitor.CheckStop();
    take({offset, held_.span().subspan(offset, std::min(kChunkBytes, held_.size() - offset))});
  }
}

}  // namespace sluice::partition
