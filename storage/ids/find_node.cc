#include "storage/ids/find_node.h"

#include "storage/base/fail.h"
#include "storage/ids/id_order.h"
#include "storage/ids/stored_ids.h"
#include "storage/input/cell.h"
#include "storage/output/text_results.h"
#include "storage/scan/gather.h"

namespace sluice {

// Ids are in order, so each round of probes leaves a hundredth of them.
NodeId FindNode(const Graph& dataset, IdLookup& lookup, Scanner& scanner, const std::string& id) {
  const Manifest& manifest = dataset.manifest();
  const bool counted = manifest.info.id_kind == IdKind::kRow;
  uint64_t rank = counted ? RowOf(id, manifest.first_id, manifest.info.nodes) : kNoNode;
  for (Range left{0, counted ? 0 : manifest.info.nodes}; left.size() > 0 && rank == kNoNode;) {
    std::vector<uint64_t> probes(std::min(kIdProbes, left.size()));
    for (size_t i = 0; i < probes.size(); ++i)
      probes[i] = left.begin + ShareOf(left.size(), probes.size(), i).begin;
    lookup.LookupRanks(probes, [&](size_t first, std::span<const std::string_view> ids) {
      for (size_t i = 0; i < ids.size(); ++i) {
        if (ids[i] == id) rank = probes[first + i];
        if (IdLess(ids[i], id)) left.begin = probes[first + i] + 1;
        if (IdLess(id, ids[i])) left.end = std::min(left.end, probes[first + i]);
      }
    });
  }
  if (const std::string_view bare = WithoutFormulaGuard(id); rank == kNoNode && bare != id)
    return FindNode(dataset, lookup, scanner, std::string(bare));
  if (rank == kNoNode)
    Fail(ErrorKind::kInput, "node {} is not in {}", Quote(id), dataset.folder().string());
  if (manifest.info.parts > 0) {
    GatherInPlace(scanner, dataset.file(kRankedNodesFile), manifest.id_bytes, manifest.info.nodes,
                  std::array{std::span(&rank, 1)});
  }
  return rank;
}

}  // namespace sluice
