#include "storage/shards/shard_map.h"

#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

// Both constants are fixed by the format. A stripe is well within a socket's buffer.
constexpr uint64_t kStripeBytes = KiB(256);
constexpr uint64_t kLeastStripes = 16;  // The fewest stripes for each shard.

}  // namespace

uint64_t ShardMap::Footprint(const DatasetInfo& info) {
  if (info.parts == 0) return 0;
  return (2 * ChargeFor<uint64_t>(info.parts + 1)) + ByteStream::Footprint(kLeastStreamBuffer);
}

ShardMap::ShardMap(BufferManager& memory, const Graph& dataset, uint32_t shards)
    : nodes_(dataset.info().nodes), shards_(shards), stripe_(nodes_) {
  if (shards == 1) return;
  const DatasetInfo& info = dataset.info();
  stripe_ = std::max<uint64_t>(1, std::min(kStripeBytes / dataset.features().row_bytes(),
                                           nodes_ / (shards * kLeastStripes)));
  if (info.parts < shards) return;

  const BlockFile& file = dataset.nodes().parts.offsets.file();
  starts_ = memory.AllocateArray<uint64_t>(info.parts + 1, "the shards");
  ReadIds(*StreamOf(memory, file, kLeastStreamBuffer), sizeof(uint64_t), starts_.span());
  if (starts_[0] != 0 || starts_[info.parts] != nodes_ || !std::ranges::is_sorted(starts_)) {
    FailOutOfRange(file);
  }
  first_rows_ = memory.AllocateArray<uint64_t>(info.parts, "the shards");
  for (uint32_t part = 0; part < info.parts; ++part) {
    const Run before = part < shards ? Run{} : At(part - shards);
    first_rows_[part] = before.first_row + before.nodes.size();
  }
}

uint64_t ShardMap::RowsOf(uint32_t shard) const {
  if (shard >= runs()) return 0;
  const Run last = At(shard + RoundDown(runs() - 1 - shard, shards_));
  return last.first_row + last.nodes.size();
}

}  // namespace sluice
