#pragma once

#include <array>

#include "storage/ids/id_lookup.h"

namespace sluice {

// The users' ids of the two ends of labelled edges, which are nodes of a set with
// NodeSet::pairs_of. An end whose id was unknown at import, and was dropped, has an empty id.
class PairLookup {
 public:
  // Receives the ids of the ends of nodes[first] and of those after it, as IdLookup::Visitor does.
  using Visitor = std::function<void(size_t first, std::span<const std::string_view> sources,
                                     std::span<const std::string_view> destinations)>;

  static uint64_t Footprint(const Graph& graph, NodeSetId pairs, IoBackend io, size_t batch);

  // `batch` is the most nodes that one call looks up. `graph` outlives the lookup.
  PairLookup(const Resources& resources, const Graph& graph, NodeSetId pairs, size_t batch);

  void Lookup(std::span<const NodeId> nodes, const Visitor& visit);

 private:
  class End {
   public:
    End(const Resources& resources, const Graph& graph, EdgeSetId set, size_t batch);

    // Finds this end of each of `nodes`, which `ascending` puts in order.
    void Find(std::span<const NodeId> nodes, std::span<const uint32_t> ascending);
    // Visits the ids of some of those.
    void Lookup(Range places, const IdLookup::Visitor& visit);

   private:
    BufferManager& memory_;
    const EdgeSet& set_;
    uint64_t count_;  // The nodes of the end's type.
    Array<NodeId> ends_;
    Array<bool> absent_;
    Array<std::string_view> ids_;
    IdLookup lookup_;
  };

  Array<uint32_t> ascending_;
  End sources_;
  End destinations_;
};

}  // namespace sluice
