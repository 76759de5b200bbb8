#include "storage/ids/ordinals.h"

#include <algorithm>

#include "storage/scan/gather.h"

namespace sluice {

NodesInIdOrder::NodesInIdOrder(BufferManager& memory, const Graph& dataset) : dataset_(dataset) {
  if (!HasRanks(dataset)) return;
  stream_ = StreamOf(memory, dataset.ids().nodes.file(), kLeastStreamBuffer);
}

NodeId NodesInIdOrder::Next() {
  NodeId node = next_ordinal_++;
  if (!stream_) return node;
  ReadIds(*stream_, dataset_.id_bytes(), {&node, 1});
  if (node >= dataset_.info().nodes) FailOutOfRange(dataset_.ids().nodes.file());
  return node;
}

ScanShape OrdinalScanShape(const Graph& dataset, IoBackend io) {
  return ScanShape::Smallest(dataset.info().nodes * sizeof(uint64_t), io);
}

std::unique_ptr<BlockFile> NodesOfOrdinals(const Resources& resources, const Graph& dataset,
                                           const BlockFile& ordinals) {
  Scanner scanner(resources, OrdinalScanShape(dataset, resources.io), Caching::kNever);
  const auto stream = StreamOf(resources.memory, ordinals, kLeastStreamBuffer);
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  const size_t batch = std::min({resources.memory.available() / (8 * sizeof(uint64_t)),
                                 ordinals.bytes() / sizeof(uint64_t), kMostShuffledIndices});
  const auto array = [&] { return resources.memory.AllocateArray<uint64_t>(batch, "nodes"); };
  const Array<uint64_t> values = array();
  const Array<uint64_t> order = array();
  const Array<uint64_t> sorted = array();
  for (;;) {
    const std::span<uint64_t> some = ReadIds(*stream, sizeof(uint64_t), values.span());
    if (some.empty()) return writer.FinishAndOpen();
    GatherShuffled(scanner, dataset.ids().nodes.file(), dataset.id_bytes(), dataset.info().nodes,
                   some, order.span(), sorted.span());
    writer.AppendValues(some);
  }
}

}  // namespace sluice
