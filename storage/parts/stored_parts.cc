#include "storage/parts/stored_parts.h"

#include <algorithm>

#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {

StoredParts::StoredParts(Scanner& scanner, const StoredDataset& dataset)
    : scanner_(scanner),
      dataset_(dataset),
      starts_(ReadStarts(kPartOffsetsFile, dataset.info().nodes)),
      halo_starts_(ReadStarts(kHaloOffsetsFile, dataset.info().halo_nodes)) {}

Array<uint64_t> StoredParts::ReadStarts(std::string_view name, uint64_t end) const {
  const uint32_t parts = dataset_.info().parts;
  auto starts = scanner_.resources().memory.AllocateArray<uint64_t>(parts + 1, "the parts");
  scanner_.Read(dataset_.file(name), 0, std::as_writable_bytes(starts.span()));
  if (starts[0] != 0 || starts[parts] != end || !std::ranges::is_sorted(starts)) {
    FailOutOfRange(dataset_.file(name));
  }
  return starts;
}

Array<NodeId> StoredParts::ReadHalo(uint32_t part) const {
  BufferManager& memory = scanner_.resources().memory;
  auto halo = memory.AllocateArray<NodeId>(halo_size(part), "a halo");
  if (halo.size() == 0) return halo;
  const BlockFile& file = dataset_.file(kHaloFile);
  const uint32_t width = dataset_.manifest().id_bytes;
  const Range bytes{halo_starts_[part] * width, halo_starts_[part + 1] * width};
  ReadIds(*StreamOf(memory, file, bytes, StreamBufferBytes(memory)), width, halo.span());
  if (!std::ranges::is_sorted(halo) || halo[halo.size() - 1] >= dataset_.info().nodes) {
    FailOutOfRange(file);
  }
  return halo;
}

void StoredParts::ReadRows(uint32_t part, std::span<const NodeId> halo,
                           std::span<std::byte> out) const {
  const uint64_t row_bytes = FeatureRowBytes(dataset_.info());
  const BlockFile& features = dataset_.file(kFeaturesFile);
  const std::span<std::byte> own = out.first(nodes(part).size() * row_bytes);
  const std::span<std::byte> others = out.subspan(own.size());
  if (!own.empty()) scanner_.Read(features, nodes(part).begin * row_bytes, own);
  if (halo.empty()) return;
  if (dataset_.info().halo_rows) {
    scanner_.Read(dataset_.file(kHaloFeaturesFile), halo_starts_[part] * row_bytes, others);
    return;
  }
  GatherExtents(scanner_, features, halo.size(), [&](size_t i) {
    return Extent{halo[i] * row_bytes, others.subspan(i * row_bytes, row_bytes)};
  });
}

}  // namespace sluice
