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

  static uint64_t Footprint(const Graph& dataset, IoBackend io, size_t batch);

  // `batch` is the most nodes that one call looks up, and at most 2^24.
  IdLookup(const Resources& resources, const Graph& dataset, size_t batch);

  void Lookup(std::span<const NodeId> nodes, const Visitor& visit);
  // See ordinals.h.
  void LookupOrdinals(std::span<const uint64_t> ordinals, const Visitor& visit);

 private:
  void FindExtents(std::span<const uint64_t> ordinals);
  void ReadText(size_t count, Range rows);

  const Graph& dataset_;
  std::optional<Scanner> scanner_;
  Array<char> text_;
  Array<std::string_view> ids_;
  Array<uint64_t> order_;   // A node or a ordinal above its row, ascending.
  Array<uint64_t> begins_;  // In that order.
  Array<uint64_t> ends_;
};

}  // namespace sluice
