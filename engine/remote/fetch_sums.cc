// Each destination has a list of neighbours, and perhaps a list that is just its root. A shard is
// asked for the sum of its own part of each, and the shards' sums are added in their order.
#include <algorithm>
#include <cstring>

#include "engine/kernels/pull.h"
#include "engine/remote/fetch_call.h"
#include "engine/remote/shard_streams.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

// One batch's lists: the destinations' and then the roots'.
struct BatchLists {
  size_t size() const { return batch->input().sums.rows * (batch->input().sums.roots ? 2 : 1); }
  Range KeysOf(size_t list) const {
    const BatchArray<uint32_t>& indptr = batch->input().indptr;
    const size_t rows = batch->input().sums.rows;
    if (list < rows) return {indptr[list], indptr[list + 1]};
    return {indptr[rows] + list - rows, indptr[rows] + list - rows + 1};
  }
  uint64_t CountAt(size_t list, uint32_t shard) const {
    const Range keys = KeysOf(list);
    if (shards.size() == 0) return keys.size();
    return std::count(shards.begin() + keys.begin, shards.begin() + keys.end, shard);
  }

  const Batch* batch;
  uint64_t first;          // The number of its first list, among all the window's.
  Array<uint16_t> shards;  // The shard of each key, if there are several shards.
};

class SumsFetch {
 public:
  SumsFetch(const FetchCall& fetch, std::span<const Batch> batches)
      : fetch_(fetch),
        map_(fetch.context.map),
        edge_keys_(fetch.context.info.nodes),
        dim_(fetch.context.info.feature_dim) {
    for (const Batch& batch : batches) {
      lists_.push_back({&batch, lists_.empty() ? 0 : lists_.back().first + lists_.back().size()});
    }
    if (map_.shards() == 1) return;
    const Resources& resources = fetch.context.resources;
    resources.pool.ParallelFor(batches.size(), [&](size_t i, int) {
      const std::span<const uint64_t> keys = batches[i].input().keys.span();
      lists_[i].shards = resources.memory.AllocateArray<uint16_t>(keys.size(), "a request");
      std::ranges::transform(keys, lists_[i].shards.begin(), [&](uint64_t key) {
        return map_.Find(edge_keys_.SourceOf(key)).shard;
      });
    });
  }

  void Run() {
    const uint64_t row_bytes = dim_ * sizeof(float);
    ShardStreams streams(fetch_.links, map_.shards(), fetch_.call, row_bytes, fetch_.request,
                         std::bind_front(&SumsFetch::Pack, this), fetch_.stop);
    const size_t block_rows = std::min(fetch_.block.size() / row_bytes, kMostBlockRows);
    std::vector<uint32_t> present;
    for (const BatchLists& lists : lists_) {
      for (size_t first = 0; first < lists.size(); first += block_rows) {
        std::vector<bool> begun(block_rows);
        for (uint32_t shard = 0; shard < map_.shards(); ++shard) {
          present.clear();
          for (size_t list = first; list < std::min(first + block_rows, lists.size()); ++list) {
            if (lists.CountAt(list, shard) > 0) present.push_back(list);
          }
          streams.Read(shard, lists.first + first, fetch_.block.first(present.size() * row_bytes));
          fetch_.context.counts.fetched += present.size();
          const auto* sum = reinterpret_cast<const float*>(fetch_.block.data());
          for (const uint32_t list : present) {
            Add(std::exchange(sum, sum + dim_), lists.batch->input().sums, list,
                begun[list - first]);
            begun[list - first] = true;
          }
        }
      }
    }
  }

 private:
  uint64_t Pack(uint32_t shard, uint64_t& next, Packer& request) const {
    uint64_t packed = 0;
    for (const BatchLists& lists : lists_) {
      for (; next - lists.first < lists.size(); ++next) {
        const uint64_t count = lists.CountAt(next - lists.first, shard);
        if (count == 0) continue;
        if (request.room() < kMostVarintBytes + (count * (kMostIdVarintBytes + sizeof(float)))) {
          if (packed > 0) return packed;
          Fail(ErrorKind::kBudget,
               "a node's {} sampled neighbours do not fit a request for sums; lower --fanout, or "
               "use --fetch rows",
               count);
        }
        request.Varint(count);
        PackList(lists, next - lists.first, shard, request);
        ++packed;
      }
    }
    return packed;
  }

  void PackList(const BatchLists& lists, size_t list, uint32_t shard, Packer& request) const {
    const BatchInput& input = lists.batch->input();
    const Range keys = lists.KeysOf(list);
    NodeId last = 0;
    for (size_t i = keys.begin; i < keys.end; ++i) {
      if (lists.shards.size() > 0 && lists.shards[i] != shard) continue;
      const NodeId node = edge_keys_.SourceOf(input.keys[i]);
      request.Varint(node - std::exchange(last, node));
      if (fetch_.call.weighted)
        request.Float(list < input.destinations() ? input.edge_weights[i] : 1);
    }
  }

  void Add(const float* sum, const Accumulators& into, size_t list, bool begun) const {
    const bool root = list >= into.rows;
    float* const to = reinterpret_cast<float*>(
                          into.data + ((root ? list - into.rows : list) * into.row_bytes())) +
                      (root ? dim_ : 0);
    if (root && into.narrow) {
      RoundValues({sum, dim_}, reinterpret_cast<std::byte*>(to));
    } else if (begun) {
      std::transform(to, to + dim_, sum, to, std::plus());
    } else {
      std::memcpy(to, sum, dim_ * sizeof(float));
    }
  }

  const FetchCall& fetch_;
  const ShardMap& map_;
  EdgeKeys edge_keys_;
  size_t dim_;
  std::vector<BatchLists> lists_;
};

}  // namespace

void FetchSums(const FetchCall& fetch, std::span<const Batch> batches) {
  SumsFetch(fetch, batches).Run();
}

}  // namespace sluice
