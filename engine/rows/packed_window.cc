#include "engine/rows/packed_window.h"

#include <algorithm>
#include <bit>

#include "engine/batch/spool.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kTileWords = 2048;

// Writes the distinct sources of sorted lists, and replaces each by its place among them. It marks
// a tile of nodes at a time, in a bitmap that stays in the processor's cache.
void NumberSources(std::vector<std::span<uint64_t>> lists, EdgeKeys edge_keys,
                   BlockFileWriter& nodes) {
  std::vector<uint64_t> marks(kTileWords);
  std::vector<uint64_t> before(kTileWords);
  for (uint64_t count = 0;
       std::erase_if(lists, [](auto keys) { return keys.empty(); }), !lists.empty();) {
    NodeId first = UINT64_MAX;
    for (const auto keys : lists) first = std::min(first, edge_keys.SourceOf(keys.front()));
    // Returns how many of `keys` are in the tile.
    const auto visit = [&](std::span<uint64_t> keys, const auto& step) {
      size_t i = 0;
      for (uint64_t at = 0;
           i < keys.size() && (at = edge_keys.SourceOf(keys[i]) - first) < 64 * kTileWords; ++i)
        step(keys[i], at / 64, uint64_t{1} << (at % 64));
      return i;
    };
    std::ranges::fill(marks, 0);
    for (const auto keys : lists)
      visit(keys, [&](uint64_t, uint64_t word, uint64_t bit) { marks[word] |= bit; });
    for (uint64_t word = 0; word < kTileWords; ++word) {
      before[word] = count;
      for (uint64_t bits = marks[word]; bits != 0; bits &= bits - 1, ++count)
        nodes.AppendValue<NodeId>(first + (64 * word) + std::countr_zero(bits));
    }
    for (std::span<uint64_t>& keys : lists) {
      keys = keys.subspan(visit(keys, [&](uint64_t& key, uint64_t word, uint64_t bit) {
        key = edge_keys.Pack(before[word] + std::popcount(marks[word] & (bit - 1)),
                             edge_keys.TargetOf(key));
      }));
    }
  }
}

}  // namespace

uint64_t PackedWindow::Footprint(uint64_t buffer_bytes) {
  return BlockFileWriter::Footprint(buffer_bytes) + ByteStream::Footprint(buffer_bytes);
}

uint64_t PackedWindow::MostSampleBytes(uint64_t batch_bytes, uint64_t nodes) {
  return BlockFile::BytesOnDisk(batch_bytes) + BlockFile::BytesOnDisk(nodes * sizeof(NodeId));
}

PackedWindow::PackedWindow(const Resources& resources, EdgeKeys edge_keys, std::span<Batch> batches,
                           uint64_t buffer_bytes)
    : count(batches.size()) {
  std::vector<std::span<uint64_t>> lists;
  for (const Batch& batch : batches) lists.push_back(batch.input().keys.span());
  BlockFileWriter writer(resources, buffer_bytes);
  NumberSources(std::move(lists), edge_keys, writer);
  nodes = writer.FinishAndOpen();

  BlockFileWriter out(resources, buffer_bytes);
  for (Batch& batch : batches) SpoolBatch(std::exchange(batch, {}), out);
  samples = out.FinishAndOpen();
}

std::vector<Batch> PackedWindow::ReadBatches(BufferManager& memory, uint64_t buffer_bytes) const {
  const auto in = StreamOf(memory, *samples, buffer_bytes);
  std::vector<Batch> batches(count);
  for (Batch& batch : batches) batch = ReadSpooledBatch(*in, memory);
  return batches;
}

uint64_t PackedWindow::SampleBytes() const {
  return BlockFile::BytesOnDisk(samples->bytes()) + BlockFile::BytesOnDisk(nodes->bytes());
}

}  // namespace sluice
