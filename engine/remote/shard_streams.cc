#include "engine/remote/shard_streams.h"

#include <algorithm>

namespace sluice {

template <typename Step>
bool ShardStreams::Try(uint32_t shard, uint64_t from, const Step& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNetwork) throw;
    streams_[shard] = {.next = from};
    links_.Lose(shard, error);
    return false;
  }
}

ShardStreams::ShardStreams(ShardLinks& links, uint32_t shards, const RowsCall& call,
                           uint64_t item_bytes, std::span<std::byte> buffer, Pack pack,
                           std::stop_token stop)
    : links_(links),
      call_(call),
      item_bytes_(item_bytes),
      buffer_(buffer),
      pack_(std::move(pack)),
      stop_(std::move(stop)),
      streams_(shards) {
  for (uint32_t shard = 0; shard < shards; ++shard) {
    while (!Try(shard, 0, [&] { Ask(shard); })) {
    }
  }
}

void ShardStreams::Ask(uint32_t shard) {
  Client& client = links_.Get(shard, stop_);
  Packer request(buffer_.first(std::min(buffer_.size(), client.welcome().most_request_bytes)));
  streams_[shard].owed = pack_(shard, streams_[shard].next, request) * item_bytes_;
  if (streams_[shard].owed == 0) return;
  call_.request_bytes = request.packed().size();
  client.Begin(call_);
  client.Write(request.packed());
  client.Send();
}

void ShardStreams::Read(uint32_t shard, uint64_t from, std::span<std::byte> out) {
  Stream& stream = streams_[shard];
  const auto read = [&] {
    if (stream.owed == 0) Ask(shard);
    for (std::span<std::byte> rest = out; !rest.empty();) {
      if (stream.owed == 0) throw Error(ErrorKind::kUsage, "a server takes no requests");
      Client& client = links_.Get(shard, stop_);
      const size_t size = std::min(rest.size(), stream.owed);
      client.Read(rest.first(size));
      rest = rest.subspan(size);
      stream.owed -= size;
      if (stream.owed > 0) continue;
      client.End();
      Ask(shard);
    }
    links_.Trust(shard);
  };
  while (!out.empty() && !Try(shard, from, read)) {
  }
}

}  // namespace sluice
