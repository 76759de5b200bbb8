#include "engine/link/candidates.h"

#include <algorithm>

#include "storage/format/block_stream.h"
#include "storage/format/checksum.h"
#include "storage/import/node_list.h"

namespace sluice {

uint64_t Candidates::Footprint(const Graph& dataset) {
  return ChargeFor<uint64_t>(CeilDiv(dataset.info().nodes, 64));
}

std::unique_ptr<Candidates> Candidates::Read(const Resources& resources, const Graph& dataset,
                                             const Path& file, const ReadOptions& options,
                                             Side end) {
  if (file.empty()) return nullptr;
  const auto listed = ReadEndList(resources, dataset, file, options, end);
  auto candidates = std::make_unique<Candidates>();
  const Array<uint64_t>& words = candidates->words_ =
      resources.memory.AllocateArray<uint64_t>(CeilDiv(dataset.info().nodes, 64), "candidates");
  std::ranges::fill(words, 0);
  const auto nodes = StreamOf(resources.memory, *listed, kLeastStreamBuffer);
  for (NodeId node = 0; nodes->ReadValue(node);) words[node / 64] |= uint64_t{1} << (node % 64);
  return candidates;
}

uint64_t Candidates::Digest() const { return Hash(std::as_bytes(words_.span())); }

}  // namespace sluice
