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
  const IdMap& map = dataset.ids();
  const bool counted = map.kind == IdKind::kRow;
  uint64_t ordinal = counted ? RowOf(id, map.first, map.count) : kNoNode;
  for (Range left{0, counted ? 0 : map.count}; left.size() > 0 && ordinal == kNoNode;) {
    std::vector<uint64_t> probes(std::min(kIdProbes, left.size()));
    for (size_t i = 0; i < probes.size(); ++i)
      probes[i] = left.begin + ShareOf(left.size(), probes.size(), i).begin;
    lookup.LookupOrdinals(probes, [&](size_t first, std::span<const std::string_view> ids) {
      for (size_t i = 0; i < ids.size(); ++i) {
        if (ids[i] == id) ordinal = probes[first + i];
        if (IdLess(ids[i], id)) left.begin = probes[first + i] + 1;
        if (IdLess(id, ids[i])) left.end = std::min(left.end, probes[first + i]);
      }
    });
  }
  if (const std::string_view bare = WithoutFormulaGuard(id); ordinal == kNoNode && bare != id)
    return FindNode(dataset, lookup, scanner, std::string(bare));
  if (ordinal == kNoNode)
    Fail(ErrorKind::kInput, "node {} is not in {}", Quote(id), dataset.folder().string());
  if (map.nodes.readable()) {
    GatherInPlace(scanner, map.nodes.file(), map.nodes.element_bytes(), map.count,
                  std::array{std::span(&ordinal, 1)});
  }
  return ordinal;
}

}  // namespace sluice
