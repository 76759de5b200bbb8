#include <algorithm>
#include <array>
#include <numeric>

#include "engine/kernels/aggregate.h"
#include "engine/remote/fetch_call.h"
#include "engine/remote/shard_streams.h"
#include "engine/remote/wanted_rows.h"

namespace sluice {
namespace {

// A node's slot is one of these, or its place in the cache.
constexpr uint32_t kPass = RowCache::kAbsent;
constexpr uint32_t kKeep = kPass - 1;
constexpr uint32_t kMostCounted = 255;
constexpr size_t kPrefetchDistance = 16;

// The first of `nodes`, from `at` on, that is not below `node`. There is one, and it is usually
// near.
size_t Gallop(std::span<const NodeId> nodes, size_t at, NodeId node) {
  if (nodes[at] >= node) return at;
  size_t step = 1;
  for (; at + step < nodes.size() && nodes[at + step] < node; step *= 2) at += step;
  const auto rest = nodes.subspan(at + 1, std::min(step, nodes.size() - at - 1));
  return at + 1 + (std::ranges::lower_bound(rest, node) - rest.begin());
}

class RowsFetch {
 public:
  RowsFetch(const FetchCall& fetch, std::span<const RowRequest> requests)
      : fetch_(fetch),
        context_(fetch.context),
        edge_keys_(context_.info.nodes),
        type_(requests.front().into.KeptType(context_.info.feature_type)),
        row_bytes_(uint64_t{context_.info.feature_dim} * ElementBytes(type_)),
        shares_(SharesFor(requests, context_.resources.pool.threads())),
        wanted_(context_.resources.memory, requests, edge_keys_, context_.plan.consolidate) {
    uint64_t keys = 0;
    for (const RowRequest& request : requests) keys += request.keys.size();
    const uint64_t most = std::min(keys, context_.plan.most_nodes);
    BufferManager& memory = context_.resources.memory;
    nodes_ = memory.AllocateArray<NodeId>(most, "a request");
    slots_ = memory.AllocateArray<uint32_t>(most, "a request");
    order_ = memory.AllocateArray<uint32_t>(most, "a request");
    rows_ = memory.AllocateArray<const std::byte*>(kMostBlockRows, "a request");
  }

  void Run() {
    // The counts go where the order will, which is made once they have been used.
    while (const size_t count = wanted_.Next(nodes_.span(), order_.span())) {
      ConsultCache(count);
      SortByShard(count);
      Receive(count);
    }
  }

 private:
  // Marks for keeping the absent rows that most keys want.
  void ConsultCache(size_t count) {
    const RowCache* const cache = context_.cache;
    std::fill_n(slots_.begin(), count, kPass);
    if (cache == nullptr) return;
    std::array<uint64_t, kMostCounted + 1> absent{};  // Uncached nodes, by how many keys want them.
    for (size_t i = 0; i < count; ++i) {
      cache->Prefetch(nodes_[std::min(i + kPrefetchDistance, count - 1)]);
      slots_[i] = cache->Find(nodes_[i]);
      if (slots_[i] == kPass) ++absent[std::min(order_[i], kMostCounted)];
    }
    uint64_t quota = cache->Quota(std::reduce(absent.begin(), absent.end()));
    if (quota == 0) return;
    uint32_t bar = kMostCounted;
    for (; absent[bar] < quota; --bar) quota -= absent[bar];
    for (size_t i = 0; i < count; ++i) {
      const uint32_t wants = std::min(order_[i], kMostCounted);
      if (slots_[i] != kPass || wants < bar || (wants == bar && quota == 0)) continue;
      slots_[i] = kKeep;
      if (wants == bar) --quota;
    }
  }

  void SortByShard(size_t count) {
    const auto for_fetched = [&](const auto& visit) {
      ShardMap::Run run;
      for (uint32_t i = 0; i < count; ++i) {
        if (slots_[i] >= kKeep) visit(i, context_.map.Follow(run, nodes_[i]).shard);
      }
    };
    std::vector<uint32_t> indptr(context_.map.shards() + 1);
    for_fetched([&](uint32_t, uint32_t shard) { ++indptr[shard + 1]; });
    std::partial_sum(indptr.begin(), indptr.end(), indptr.begin());
    by_shard_.clear();
    for (size_t shard = 0; shard + 1 < indptr.size(); ++shard)
      by_shard_.emplace_back(order_.data() + indptr[shard], indptr[shard + 1] - indptr[shard]);
    context_.counts.fetched += indptr.back();
    context_.counts.from_cache += count - indptr.back();
    for_fetched([&](uint32_t i, uint32_t shard) { order_[indptr[shard]++] = i; });
  }

  uint64_t Pack(uint32_t shard, uint64_t& next, Packer& request) const {
    const uint64_t first = next;
    NodeId last = 0;
    for (; next < by_shard_[shard].size() && request.room() >= kMostIdVarintBytes; ++next) {
      const NodeId node = nodes_[by_shard_[shard][next]];
      request.Varint(node - std::exchange(last, node));
    }
    return next - first;
  }

  void Receive(size_t count) {
    ShardStreams streams(fetch_.links, by_shard_.size(), fetch_.call, row_bytes_, fetch_.request,
                         std::bind_front(&RowsFetch::Pack, this), fetch_.stop);
    std::vector<size_t> taken(by_shard_.size());
    const size_t block_rows = std::min(fetch_.block.size() / row_bytes_, kMostBlockRows);
    for (size_t first = 0; first < count; first += block_rows) {
      const size_t end = std::min(first + block_rows, count);
      std::byte* next = fetch_.block.data();
      for (uint32_t shard = 0; shard < by_shard_.size(); ++shard) {
        const std::span<const uint32_t> list = by_shard_[shard];
        const size_t from = taken[shard];
        std::byte* const start = next;
        for (size_t& at = taken[shard]; at < list.size() && list[at] < end; ++at)
          rows_[list[at] - first] = std::exchange(next, next + row_bytes_);
        streams.Read(shard, from, {start, next});
      }
      for (size_t i = first; context_.cache != nullptr && i < end; ++i) {
        if (slots_[i] == kKeep) context_.cache->Add(nodes_[i], rows_[i - first]);
        if (slots_[i] < kKeep) rows_[i - first] = context_.cache->row(slots_[i]);
      }
      context_.resources.pool.ParallelFor(shares_.size(), [&](size_t share, int) {
        AddBlock(nodes_.span().subspan(first, end - first), shares_[share]);
      });
    }
  }

  void AddBlock(std::span<const NodeId> nodes, RowShare& share) const {
    RowRequest& rest = share.rest;
    RowAdder adder(type_, rest.into, share.destinations, rest.groups);
    size_t used = 0;
    for (size_t at = 0; used < rest.keys.size(); ++used) {
      const NodeId node = edge_keys_.SourceOf(rest.keys[used]);
      if (node > nodes.back()) break;
      at = Gallop(nodes, at, node);
      adder.Add(rows_[at], edge_keys_.TargetOf(rest.keys[used]),
                rest.edge_weights + (used * rest.groups));
    }
    adder.Flush();
    rest.keys = rest.keys.subspan(used);
    rest.edge_weights += used * rest.groups;
  }

  const FetchCall& fetch_;
  const RowFetcher::Context& context_;
  EdgeKeys edge_keys_;
  FeatureType type_;
  uint64_t row_bytes_;
  std::vector<RowShare> shares_;
  WantedRows wanted_;
  Array<NodeId> nodes_;
  Array<uint32_t> slots_;
  Array<uint32_t> order_;                            // The places of the nodes that are fetched.
  std::vector<std::span<const uint32_t>> by_shard_;  // Each shard's range of that array.
  Array<const std::byte*> rows_;                     // The row of each of a block's nodes.
};

}  // namespace

uint64_t FetchRowsFootprint(uint64_t most_nodes) {
  return WantedRows::Footprint() + ChargeFor<NodeId>(most_nodes) +
         (2 * ChargeFor<uint32_t>(most_nodes)) +
         BufferManager::Charge(kMostBlockRows * sizeof(std::byte*));
}

void FetchRows(const FetchCall& fetch, std::span<const RowRequest> requests) {
  RowsFetch(fetch, requests).Run();
}

}  // namespace sluice
