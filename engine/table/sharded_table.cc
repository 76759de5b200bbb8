#include "engine/table/sharded_table.h"

#include <algorithm>

#include "storage/base/fail.h"

namespace sluice {
namespace {

using Action = TableCall::Action;

constexpr size_t kPieceFloats = 32'768;  // The floats in a piece, which hold at least one row.

}  // namespace

ShardedTable::ShardedTable(const Resources& resources, const TableShape& shape,
                           std::span<const std::string> servers, const NetworkOptions& network,
                           const std::string& dataset_digest, uint32_t writer)
    : LearnedTable(shape, TableHome::kServers),
      memory_(resources.memory.Reserve(kFootprint, "connections")),
      list_(resources, servers, "--table-servers"),
      servers_(resources, list_, {network, dataset_digest, traffic_}, Role::kTable),
      writer_(writer) {}

// Sends to every shard before it waits for any. No stop ends a call, since half of an update would
// leave no state to save; deadlines do.
template <typename Send, typename Receive>
void ShardedTable::CallAll(std::span<const std::optional<Share>> shares, const Send& send,
                           const Receive& receive) {
  const auto attempt = [&](uint32_t shard, bool sends, bool receives) {
    const std::optional<Share>& share = shares[shard];
    if (!share) return true;
    try {
      Client& client = servers_.Get(shard, {});
      if (sends) {
        client.Begin(share->call);
        send(client, shard, share->span);
        client.Send();
      }
      if (receives) {
        receive(client, shard, share->span);
        client.End();
        servers_.Trust(shard);
      }
      return true;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInput && share->call.action != Action::kOpen)
        Fail(ErrorKind::kNetwork, "{}", error.what());
      if (error.kind() != ErrorKind::kNetwork) throw;
      servers_.Lose(shard, error);
      return false;
    }
  };
  std::vector<bool> sent(shards());
  for (uint32_t shard = 0; shard < shards(); ++shard) sent[shard] = attempt(shard, true, false);
  for (uint32_t shard = 0; shard < shards(); ++shard) {
    for (bool again = !sent[shard]; !attempt(shard, again, true);) again = true;
  }
}

void ShardedTable::Tell(const TableCall& call) {
  const std::scoped_lock lock(mutex_);
  const auto nothing = [](Client&, uint32_t, Range) {};
  CallAll(std::vector<std::optional<Share>>(shards(), Share{call}), nothing, nothing);
}

void ShardedTable::Open(const std::string& id, uint64_t checkpoint, uint64_t session) {
  Join(session);
  Tell({.action = Action::kOpen,
        .session = session,
        .id = id,
        .shape = shape(),
        .checkpoint = checkpoint});
}

void ShardedTable::Save(uint64_t checkpoint) {
  Tell({.action = Action::kSave, .session = session_, .checkpoint = checkpoint});
}

// Calls visit(places) with the places in `ids` of the shard's rows, a piece at a time.
template <typename Visit>
void ShardedTable::ForRows(RowIds ids, uint32_t shard, Range span, const Visit& visit) const {
  const size_t most = kPieceFloats / shape().stride();
  std::vector<size_t> places;
  for (size_t i = span.begin; i < span.end; ++i) {
    if (ids[i] % shards() == shard) places.push_back(i);
    if (places.size() < most && i + 1 < span.end) continue;
    if (!places.empty()) visit(places);
    places.clear();
  }
}

template <typename Send, typename Receive>
void ShardedTable::Move(Action action, RowIds ids, const Send& send, const Receive& receive) {
  const std::scoped_lock lock(mutex_);
  const auto send_all = [&](Client& client, uint32_t shard, Range span) {
    std::vector<uint64_t> numbers;
    ForRows(ids, shard, span, [&](std::span<const size_t> places) {
      numbers.clear();
      for (const size_t place : places) numbers.push_back(ids[place] / shards());
      client.Write(std::as_bytes(std::span(numbers)));
    });
    send(client, shard, span);
  };
  std::vector<uint64_t> most(shards());
  for (uint32_t shard = 0; shard < shards(); ++shard) {
    most[shard] = std::max<uint64_t>(servers_.Get(shard, {}).welcome().most_request_bytes /
                                         (sizeof(uint64_t) + shape().row_bytes()),
                                     1);
  }
  for (Range span; span.end < ids.size(); span.begin = span.end) {
    std::vector<uint64_t> counts(shards());
    for (; span.end < ids.size(); ++span.end) {
      const uint32_t shard = ids[span.end] % shards();
      if (counts[shard] == most[shard]) break;
      ++counts[shard];
    }
    std::vector<std::optional<Share>> shares(shards());
    ++sequence_;
    for (uint32_t shard = 0; shard < shards(); ++shard) {
      if (counts[shard] == 0) continue;
      shares[shard] = Share{{.action = action,
                             .session = session_,
                             .shape = shape(),
                             .rows = counts[shard],
                             .writer = writer_,
                             .sequence = sequence_},
                            span};
    }
    CallAll(shares, send_all, receive);
  }
}

void ShardedTable::Read(RowIds ids, float* rows) {
  const size_t stride = shape().stride();
  std::vector<float> piece(kPieceFloats);
  const auto receive = [&](Client& client, uint32_t shard, Range span) {
    ForRows(ids, shard, span, [&](std::span<const size_t> places) {
      client.Read(std::as_writable_bytes(std::span(piece).first(places.size() * stride)));
      for (size_t i = 0; i < places.size(); ++i)
        std::copy_n(&piece[i * stride], stride, rows + (places[i] * stride));
    });
  };
  Move(Action::kRead, ids, [](Client&, uint32_t, Range) {}, receive);
  CountRead(ids.size() * shape().row_bytes());
}

void ShardedTable::WriteBack(RowIds ids, const float* rows, const float* as_read) {
  const size_t stride = shape().stride();
  std::vector<float> piece(kPieceFloats);
  const size_t summed = shape().summed();
  const auto send = [&](Client& client, uint32_t shard, Range span) {
    ForRows(ids, shard, span, [&](std::span<const size_t> places) {
      for (size_t i = 0; i < places.size(); ++i) {
        const size_t start = places[i] * stride;
        std::copy_n(rows + start, stride, &piece[i * stride]);
        for (size_t c = 0; c < summed; ++c) piece[(i * stride) + c] -= as_read[start + c];
      }
      client.Write(std::as_bytes(std::span(piece).first(places.size() * stride)));
    });
  };
  Move(Action::kAdd, ids, send, [](Client&, uint32_t, Range) {});
  CountWritten(ids.size() * shape().row_bytes());
}

}  // namespace sluice
