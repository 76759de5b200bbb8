#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "storage/dataset/graph.h"
#include "storage/scan/scanner.h"

namespace sluice {

// The users' ids of nodes in any order, from a map that stays on disk. Each batch is sorted and
// read in one scan, which is sequential for a range of nodes and scattered for a few.
class IdLookup {
 public:
  // Receives the ids of nodes[first] and those after it. They are valid during the call.
  using Visitor = std::function<void(size_t first, std::span<const std::string_view> ids)>;

  static uint64_t Footprint(const NodeSet& set, IoBackend io, size_t batch);
  static uint64_t Footprint(const Graph& dataset, IoBackend io, size_t batch) {
    return Footprint(dataset.nodes(), io, batch);
  }

  // `batch` is the most nodes that one call looks up, and at most 2^24. `set` outlives the lookup.
  IdLookup(const Resources& resources, const NodeSet& set, size_t batch);
  IdLookup(const Resources& resources, const Graph& dataset, size_t batch)
      : IdLookup(resources, dataset.nodes(), batch) {}

  void Lookup(std::span<const NodeId> nodes, const Visitor& visit);
  // As Lookup, for the ordinals of ids: see ordinals.h. Those of a segment count from its first
  // node.
  void LookupOrdinals(std::span<const uint64_t> ordinals, const Visitor& visit);

 private:
  template <typename Visit>
  void BySegment(std::span<const uint64_t> values, const Visit& visit);
  void FindExtents(const IdMap& map, Range places);
  void ReadText(const IdMap& map, Range places, Range rows);

  std::span<const NodeSegment> segments_;
  std::optional<Scanner> scanner_;
  Array<char> text_;
  Array<std::string_view> ids_;
  // Sort keys, ascending: a node or an ordinal in the high bits, and its row in the low.
  Array<uint64_t> order_;
  Array<uint64_t> begins_;  // Where each id starts in the text, in the order of `order_`.
  Array<uint64_t> ends_;
};

}  // namespace sluice
