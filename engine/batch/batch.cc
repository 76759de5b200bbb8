#include "engine/batch/batch.h"

#include <algorithm>

namespace sluice {

static_assert(sizeof(Batch) + sizeof(BatchInput) < Batch::BookkeepingBytes(0));
static_assert(sizeof(Block) < Batch::BookkeepingBytes(1) - Batch::BookkeepingBytes(0));

uint64_t TypedBatch::BookkeepingBytes(uint64_t hops, uint64_t node_sets, uint64_t edge_sets) {
  constexpr uint64_t kHeapHeader = 16;  // What the allocator adds to each vector.
  const uint64_t hop = sizeof(TypedHop) + (node_sets * sizeof(Frontier)) +
                       (edge_sets * sizeof(TypedBlock)) + (2 * kHeapHeader);
  return (hops * hop) + (node_sets * sizeof(TypedInput)) + (2 * kHeapHeader);
}

uint64_t TypedBatch::InputRows() const {
  uint64_t rows = 0;
  for (const TypedInput& input : inputs) rows += input.nodes.size();
  return rows;
}

void BatchInput::AllocateSums(BufferManager& memory, const Accumulators& layout) {
  host_sums = memory.Allocate(destinations() * layout.row_bytes(), "a batch's input");
  sums = layout;
  sums.rows = destinations();
  sums.data = host_sums.data();
}

void BatchInput::DropEdges() {
  keys = {};
  indptr = {};
  edge_weights = {};
}

uint64_t Batch::Charge() const {
  uint64_t bytes = BookkeepingBytes(hops.size());
  if (!typed.hops.empty()) {
    size_t blocks = 0;
    for (const TypedHop& hop : typed.hops) blocks = std::max(blocks, hop.blocks.capacity());
    bytes += TypedBatch::BookkeepingBytes(typed.hops.size(), typed.inputs.size(), blocks);
  }
  ForEachArray(*this, [&](const auto& array) { bytes += array.Charge(); });
  return bytes;
}

void Batch::Place(Device& device, Uploader& uploader) {
  if (device.on_host()) return;
  // Padding is sent too, so that small arrays share a copy.
  const auto padded = [](uint64_t bytes) { return RoundUp(bytes, sizeof(uint64_t)); };
  uint64_t total = 0;
  ForEachDeviceArray(*this, [&](const auto& array) { total += padded(array.span().size_bytes()); });
  device_arrays = uploader.Allocate(total, "a batch");
  std::byte* next = device_arrays.data;
  ForEachDeviceArray(*this, [&]<typename T>(BatchArray<T>& array) {
    const uint64_t bytes = array.span().size_bytes();
    uploader.Copy(next, std::as_bytes(array.span()));
    if (padded(bytes) > bytes) uploader.Space(next + bytes, padded(bytes) - bytes);
    array.PlaceAt({reinterpret_cast<const T*>(next), array.size()});
    next += padded(bytes);
  });
  for (BatchInput& one : inputs) {
    if (one.sums.data == nullptr) continue;
    one.device_sums = uploader.Allocate(one.host_sums.size(), "a batch's input");
    one.sums.data = one.device_sums.data;
    uploader.Copy(one.sums.data, one.host_sums.span());
  }
  uploader.Drain();
}

}  // namespace sluice
