#include "engine/rows/kept_rows.h"

#include <algorithm>
#include <cstring>

#include "engine/kernels/pull.h"
#include "engine/sample/norms.h"

namespace sluice {
namespace {

constexpr uint64_t kTaskBytes = KiB(512);

// Uploads a stream of bytes to `to`, or with `rounds`, of floats as bf16.
ByteSink SinkTo(ThreadPool& pool, Uploader& uploader, std::byte* to, bool rounds) {
  return [&pool, &uploader, to, ratio = rounds ? 2 : 1](std::span<const std::byte> bytes) mutable {
    while (!bytes.empty()) {
      const std::span<std::byte> space = uploader.Space(to, bytes.size() / ratio);
      const auto write = [&](size_t task, int) {
        const std::span<std::byte> some = space.subspan(
            task * kTaskBytes, std::min(kTaskBytes, space.size() - (task * kTaskBytes)));
        const std::byte* const from = &bytes[task * kTaskBytes * ratio];
        if (ratio == 1) {
          std::memcpy(some.data(), from, some.size());
        } else {
          RoundValues({reinterpret_cast<const float*>(from), some.size() / 2}, some.data());
        }
      };
      space.size() <= kTaskBytes ? write(0, 0)
                                 : pool.ParallelFor(CeilDiv(space.size(), kTaskBytes), write);
      to += space.size();
      bytes = bytes.subspan(space.size() * ratio);
    }
  };
}

// The job that adds the rows of `slab` over the edges of `input`.
portable::Pull AimedAt(const BatchInput& input, portable::Pull slab, EdgeKeys edge_keys) {
  slab.edge_keys = edge_keys;
  slab.indptr = input.indptr.placed();
  slab.keys = input.keys.placed();
  slab.edge_weights = input.edge_weights.placed();
  slab.into = input.sums;
  return slab;
}

}  // namespace

void AddSlab(Device& device, portable::Pull slab, const Accumulators& layout, EdgeKeys edge_keys,
             BatchInput& input) {
  if (input.sums.data == nullptr) {
    input.sums = layout;
    input.sums.rows = input.destinations();
    input.device_sums = device.Allocate(input.sums.rows * layout.row_bytes(), "a batch's input");
    input.sums.data = input.device_sums.data;
  }
  device.Run(AimedAt(input, slab, edge_keys));
}

void KeptRows::Defer(const Accumulators& layout, EdgeKeys edge_keys, BatchInput& input) const {
  input.sums = layout;
  input.sums.rows = input.destinations();
  input.deferred = std::make_shared<portable::Pull>(AimedAt(input, slab(), edge_keys));
}

RowKeeper::Scan RowKeeper::RowsOf(Scanner& scanner, Range rows, uint64_t nodes) {
  return [&scanner, rows, nodes](const BlockFile& table, const ByteSink& sink) {
    const uint64_t row_bytes = table.bytes() / nodes;
    ScanBytes(scanner, table, {rows.begin * row_bytes, rows.end * row_bytes}, sink);
  };
}

uint64_t RowKeeper::Footprint(uint64_t rows) const {
  return BufferManager::Charge(rows * row_bytes()) + (norms_ ? ChargeFor<float>(rows) : 0);
}

uint64_t RowKeeper::MostRowsWithin(uint64_t bytes) const {
  return MostWithin(bytes / row_bytes(), bytes, [&](uint64_t rows) { return Footprint(rows); });
}

KeptRows RowKeeper::Allocate(Uploader& uploader, uint64_t rows) const {
  return {.rows = uploader.Allocate(rows * row_bytes(), "the features"),
          .norms = norms_ ? uploader.Allocate(rows * sizeof(float), "the degrees") : DeviceBuffer{},
          .type = type_};
}

void RowKeeper::Fill(ThreadPool& pool, Uploader& uploader, const KeptRows& kept, const Graph& graph,
                     const Scan& scan) const {
  const Column& features = graph.features();
  scan(features.file(), SinkTo(pool, uploader, kept.rows.data, type_ != features.float_type()));
  if (norms_)
    scan(graph.node_column(kNormsColumn).file(),
         SinkTo(pool, uploader, kept.norms.data, /*rounds=*/false));
  uploader.Drain();
}

}  // namespace sluice
