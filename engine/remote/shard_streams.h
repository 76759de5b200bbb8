#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/remote/shard_links.h"
#include "net/rpc/packing.h"

namespace sluice {

// The answers to a long list of items at each shard, as streams. Each shard gets one request if its
// items fit one, and all work at once. A stream that breaks goes on from where it was.
class ShardStreams {
 public:
  // Packs as many of the shard's items from `next` on as fit, moves `next` past them, and returns
  // how many. Each is answered with `item_bytes`.
  using Pack = std::function<uint64_t(uint32_t shard, uint64_t& next, Packer& request)>;

  ShardStreams(ShardLinks& links, uint32_t shards, const RowsCall& call, uint64_t item_bytes,
               std::span<std::byte> buffer, Pack pack, std::stop_token stop);

  // The answers to the shard's next items, which Pack would give from `from`.
  void Read(uint32_t shard, uint64_t from, std::span<std::byte> out);

 private:
  struct Stream {
    uint64_t next = 0;  // The first item that has not been asked for.
    uint64_t owed = 0;  // Bytes that have been asked for, and have yet to be read.
  };

  void Ask(uint32_t shard);
  // Returns false if the connection failed, and the stream is back at `from`.
  template <typename Step>
  bool Try(uint32_t shard, uint64_t from, const Step& step);

  ShardLinks& links_;
  RowsCall call_;
  uint64_t item_bytes_;
  std::span<std::byte> buffer_;
  Pack pack_;
  std::stop_token stop_;
  std::vector<Stream> streams_;
};

}  // namespace sluice
