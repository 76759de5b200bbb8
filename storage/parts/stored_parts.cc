#include "storage/parts/stored_parts.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "storage/format/block_stream.h"

namespace sluice {

StoredParts::StoredParts(BufferManager& memory, const Graph& dataset)
    : dataset_(dataset),
      starts_(ReadStarts(memory, dataset.nodes().parts.offsets.file(), dataset.info().nodes)),
      halo_starts_(
          ReadStarts(memory, dataset.nodes().parts.halo_offsets.file(), dataset.info().halo_nodes)),
      training_starts_(CountTraining(memory)) {}

Array<uint64_t> StoredParts::ReadStarts(BufferManager& memory, const BlockFile& file,
                                        uint64_t end) const {
  auto starts = memory.AllocateArray<uint64_t>(size() + 1, "the parts");
  ReadIds(*StreamOf(memory, file, kLeastStreamBuffer), sizeof(uint64_t), starts.span());
  if (starts[0] != 0 || starts[size()] != end || !std::ranges::is_sorted(starts)) {
    FailOutOfRange(file);
  }
  return starts;
}

Array<uint64_t> StoredParts::CountTraining(BufferManager& memory) const {
  auto starts = memory.AllocateArray<uint64_t>(size() + 1, "the parts");
  std::ranges::fill(starts, 0);
  if (dataset_.info().train == 0) return starts;
  const BlockFile& file = dataset_.split(Split::kTrain).file();
  const auto stream = StreamOf(memory, file, kLeastStreamBuffer);
  std::array<NodeId, 1024> buffer;
  uint32_t part = 0;
  for (std::span<NodeId> nodes; !(nodes = ReadIds(*stream, dataset_.id_bytes(), buffer)).empty();) {
    for (const NodeId node : nodes) {
      if (node < starts_[part] || node >= dataset_.info().nodes) FailOutOfRange(file);
      while (node >= starts_[part + 1]) ++part;
      ++starts[part + 1];
    }
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

Array<NodeId> StoredParts::ReadHalo(Scanner& scanner, uint32_t part) const {
  auto halo = scanner.resources().memory.AllocateArray<NodeId>(halo_size(part), "a halo");
  if (halo.size() == 0) return halo;
  const BlockFile& file = dataset_.nodes().parts.halo.file();
  NodeId* next = halo.data();
  ScanHalo(scanner, part, [&](NodeId node) { *next++ = node; });
  if (std::ranges::adjacent_find(halo, std::greater_equal()) != halo.end() ||
      next[-1] >= dataset_.info().nodes ||
      std::ranges::lower_bound(halo, nodes(part).begin) !=
          std::ranges::lower_bound(halo, nodes(part).end)) {
    FailOutOfRange(file);
  }
  return halo;
}

void StoredParts::ScanRows(Scanner& scanner, const BlockFile& table, uint32_t part,
                           std::span<const NodeId> halo, const ByteSink& sink) const {
  const uint64_t row_bytes = table.bytes() / dataset_.info().nodes;
  ScanBytes(scanner, table, {nodes(part).begin * row_bytes, nodes(part).end * row_bytes}, sink);
  if (halo.empty()) return;
  if (dataset_.info().halo_rows && &table == &dataset_.features().file() &&
      halo.size() == halo_size(part)) {
    ScanBytes(scanner, dataset_.nodes().parts.halo_features.file(),
              {halo_starts_[part] * row_bytes, halo_starts_[part + 1] * row_bytes}, sink);
  } else {
    sluice::ScanRows(scanner, table, row_bytes, halo, sink);
  }
}

void StoredParts::ScanSomeFeatures(Scanner& scanner, uint32_t part, std::span<const NodeId> halo,
                                   std::span<uint64_t> rows, const ByteSink& sink) const {
  const Column& features = dataset_.features();
  const Range own = nodes(part);
  const std::span<uint64_t> of_own(rows.begin(), std::ranges::lower_bound(rows, own.size()));
  const std::span<uint64_t> of_halo = rows.subspan(of_own.size());
  const bool copied = dataset_.info().halo_rows;
  for (uint64_t& row : of_own) row += own.begin;
  for (uint64_t& row : of_halo)
    row = copied ? halo_starts_[part] + (row - own.size()) : halo[row - own.size()];
  if (!of_own.empty())
    sluice::ScanRows(scanner, features.file(), features.row_bytes(), of_own, sink);
  if (of_halo.empty()) return;
  sluice::ScanRows(scanner, copied ? dataset_.nodes().parts.halo_features.file() : features.file(),
                   features.row_bytes(), of_halo, sink);
}

}  // namespace sluice
