#include "engine/serve/row_service.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <future>

#include "engine/kernels/aggregate.h"
#include "engine/kernels/pull.h"
#include "storage/base/fail.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr size_t kRowsFoundAtOnce = 2048;
constexpr uint64_t kPrefetchBytes = KiB(4);
constexpr uint64_t kCacheLine = 64;
// The bytes of a key and its weight, as they came and then sorted; and at worst a list for each.
constexpr uint64_t kEdgeBytes = sizeof(uint64_t) + (2 * sizeof(float)) + sizeof(uint32_t);

void CopyRow(const std::byte* from, uint64_t bytes, bool rounds, std::byte* to) {
  rounds ? RoundValues({reinterpret_cast<const float*>(from), bytes / sizeof(float)}, to)
         : static_cast<void>(std::memcpy(to, from, bytes));
}

uint64_t ListLength(Unpacker& request) {
  const uint64_t length = request.Varint();
  if (length == 0) Unpacker::FailMalformed();
  return length;
}

}  // namespace

bool RowService::Rounds(const Job& job) const {
  return job.call.narrow && store_.table().float_type() == FeatureType::kF32;
}

void RowService::Answer(const RowsCall& call, Caller& caller) {
  if (call.request_bytes > shape_.request_bytes) {
    Fail(ErrorKind::kUsage, "the request has {}, and the limit here is {}",
         FormatBytes(call.request_bytes), FormatBytes(shape_.request_bytes));
  }
  const Buffer request = memory_.Allocate(call.request_bytes, "a request");
  caller.Read(request.span());
  std::shared_ptr<const HeldParts::Part> part;
  if (call.part) {
    if (parts_ == nullptr) Fail(ErrorKind::kUsage, "that call needs --hold parts");
    caller.KeepWaiting([&](const std::stop_token& stop) { part = parts_->Get(*call.part, stop); });
    caller.HurryIf([this] { return parts_->crowded(); });
  }
  Job job{call, caller, Unpacker(request.span()), {store_, part.get()}};
  if (!call.sums) {
    SendKeptRows(job);
    if (job.on_disk) SendRowsFromDisk(job);
  } else {
    job.finder.all_in_memory() ? SendSums(job) : SendSumsFromDisk(job);
  }
}

// Nodes ascend, so those that are in memory come first.
std::span<const std::byte> RowService::GatherKept(Job& job, std::span<std::byte> slice) {
  const uint64_t stored = store_.table().row_bytes();
  const bool rounds = Rounds(job);
  const uint64_t sent = rounds ? stored / 2 : stored;
  const size_t ahead = std::max<uint64_t>(kPrefetchBytes / stored, 1);
  std::array<const std::byte*, kRowsFoundAtOnce> rows;
  size_t filled = 0;
  while (job.more_kept() && slice.size() - filled >= sent) {
    const size_t most = std::min(rows.size(), (slice.size() - filled) / sent);
    size_t count = 0;
    for (; count < most && job.more_kept(); count += job.on_disk ? 0 : 1) {
      rows[count] = job.finder.InMemory(job.node = job.request.After(job.node, store_.nodes()));
      job.on_disk = rows[count] == nullptr;
    }
    for (size_t i = 0; i < count; ++i, filled += sent) {
      const std::byte* const later = rows[std::min(i + ahead, count - 1)];
      for (uint64_t at = 0; at < std::min(stored, kPrefetchBytes); at += kCacheLine)
        __builtin_prefetch(later + at);
      CopyRow(rows[i], stored, rounds, &slice[filled]);
    }
    rows_sent_ += count;
  }
  return slice.first(filled);
}

// Gathering a slice takes as long as sending it, so with threads to spare they overlap.
void RowService::SendKeptRows(Job& job) {
  const uint64_t bytes = std::min(shape_.slice_bytes, Shape::kHotSliceBytes);
  const std::array slices = {memory_.Allocate(bytes, "an answer"),
                             memory_.Allocate(bytes, "an answer")};
  std::span<const std::byte> ready = GatherKept(job, slices[0].span());
  for (size_t turn = 1; job.more_kept(); ++turn) {
    auto next = std::async(overlaps_ ? std::launch::async : std::launch::deferred, [&] {
      return GatherKept(job, slices[overlaps_ ? turn % 2 : 0].span());
    });
    job.caller.Write(ready);
    ready = next.get();
  }
  job.caller.Write(ready);
}

void RowService::SendRowsFromDisk(Job& job) {
  const uint64_t stored = store_.table().row_bytes();
  const size_t most = shape_.slice_bytes / std::max<uint64_t>(stored, sizeof(uint64_t));
  const auto places = memory_.AllocateArray<uint64_t>(most, "an answer");
  places[0] = job.finder.RowInFile(job.node);
  for (size_t count = 1; count > 0 || !job.request.empty(); count = 0) {
    for (; count < most && !job.request.empty(); ++count)
      places[count] = job.finder.RowInFile(job.node = job.request.After(job.node, store_.nodes()));
    const Buffer slice = memory_.Allocate(count * stored, "an answer");
    job.caller.KeepWaiting([&](const std::stop_token& stop) {
      scanners_.With(stop, [&](Scanner& scanner) {
        GatherRows(scanner, store_.table().file(), stored, stored,
                   std::array{RowList{places.span().first(count), slice.data()}});
      });
    });
    // Each value is read before anything is written over it.
    if (Rounds(job)) CopyRow(slice.data(), slice.size(), /*rounds=*/true, slice.data());
    job.caller.Write(slice.span().first(slice.size() / (Rounds(job) ? 2 : 1)));
    rows_sent_ += count;
  }
}

void RowService::SendSums(Job& job) {
  const Column& table = store_.table();
  const Buffer slice = memory_.Allocate(Shape::kHotSliceBytes, "an answer");
  Accumulators sums{.data = slice.data(), .dim = table.width, .narrow = job.call.narrow};
  sums.rows = slice.size() / sums.row_bytes();
  RowAdder adder(table.float_type(), sums, {0, sums.rows}, job.call.weighted ? 1 : 0);
  std::array<float, kRowsFoundAtOnce> edge_weights;
  while (!job.request.empty()) {
    uint32_t lists = 0;
    for (size_t queued = 0; lists < sums.rows && !job.request.empty(); ++lists) {
      NodeId node = 0;
      for (uint64_t i = 0, length = ListLength(job.request); i < length; ++i) {
        const std::byte* const row =
            job.finder.InMemory(node = job.request.After(node, store_.nodes()));
        if (job.call.weighted) edge_weights[queued] = job.request.Float();
        adder.Add(row, Target::Neighbour(lists, i == 0), &edge_weights[queued]);
        if (++queued < edge_weights.size()) continue;
        adder.Flush();
        queued = 0;
      }
    }
    adder.Flush();
    job.caller.Write(slice.span().first(lists * sums.row_bytes()));
    sums_sent_ += lists;
  }
}

// Each slice is a pass over the shard, as a window of a local job is.
void RowService::SendSumsFromDisk(Job& job) {
  const Column& table = store_.table();
  const EdgeKeys edge_keys(store_.nodes());
  const uint64_t most_edges = shape_.slice_bytes / kEdgeBytes;
  const Buffer edges = memory_.Allocate(most_edges * kEdgeBytes, "an answer");
  auto* const keys = reinterpret_cast<uint64_t*>(edges.data());
  auto* const edge_weights = reinterpret_cast<float*>(keys + most_edges);
  float* const sorted_weights = edge_weights + most_edges;
  auto* const next = reinterpret_cast<uint32_t*>(sorted_weights + most_edges);
  Accumulators sums{.dim = table.width, .narrow = job.call.narrow};
  const uint64_t most_lists =
      std::min(shape_.slice_bytes / sums.row_bytes(), edge_keys.max_destinations());
  while (!job.request.empty()) {
    size_t count = 0;
    for (sums.rows = 0; sums.rows < most_lists && !job.request.empty(); ++sums.rows) {
      if (Unpacker ahead = job.request; ListLength(ahead) > most_edges - count) break;
      next[sums.rows] = count;
      NodeId node = 0;
      for (uint64_t i = 0, length = ListLength(job.request); i < length; ++i, ++count) {
        const uint64_t row = job.finder.RowInFile(node = job.request.After(node, store_.nodes()));
        keys[count] = edge_keys.Pack(row, Target::Neighbour(sums.rows, i == 0));
        edge_weights[count] = job.call.weighted ? job.request.Float() : 1;
      }
    }
    if (count == 0) {
      Fail(ErrorKind::kBudget,
           "it sums at most {} rows for one node in its --memory; raise it to {}MiB", most_edges,
           advice_(ListLength(job.request) * kEdgeBytes) / MiB(1));
    }
    const Buffer slice = memory_.Allocate(sums.rows * sums.row_bytes(), "an answer");
    sums.data = slice.data();
    job.caller.KeepWaiting([&](const std::stop_token& stop) {
      SortKeys(std::span(keys, count));
      for (size_t i = 0; i < count; ++i)
        sorted_weights[i] = edge_weights[next[edge_keys.TargetOf(keys[i]).destination()]++];
      const RowRequest request{{keys, count}, sums, sorted_weights, job.call.weighted ? 1U : 0U};
      Profile unused;
      scanners_.With(stop, [&](Scanner& scanner) {
        AggregateRows(scanner, table, edge_keys, {&request, 1}, unused);
      });
    });
    job.caller.Write(slice.span());
    sums_sent_ += sums.rows;
  }
}

}  // namespace sluice
