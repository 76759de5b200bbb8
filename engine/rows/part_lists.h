// The lists of neighbours of the parts that are on a device, and sampling from those on the host.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/device/uploader.h"
#include "engine/sample/adjacency.h"
#include "storage/dataset/graph.h"
#include "storage/parts/stored_parts.h"

namespace sluice {

// Where each part's edges start among those of `graph`, and then how many there are.
std::vector<uint64_t> FirstEdges(Scanner& scanner, const Graph& graph, const StoredParts& parts);

// One part's rows of the columns that sampling reads. They keep the numbers that they are stored
// under.
struct PartLists {
  struct Rows : portable::Slab {
    DeviceBuffer buffer;
  };

  // The bytes that such lists take of their device's budget.
  static uint64_t Footprint(const Graph& graph, uint64_t nodes, uint64_t edges, bool weights);

  PartLists() = default;
  // Returns once they are on the uploader's device.
  PartLists(Scanner& scanner, Uploader& uploader, const Graph& graph, Range nodes, Range edges,
            bool weighted);

  Rows offsets;  // One more than the part has nodes.
  Rows neighbours;
  Rows weights;  // Empty unless they were asked for.
};

// Draws what a StoredAdjacency does, from lists in the host's memory. It gives no positions or
// relations, and each request says which nodes are listed.
class PartAdjacency final : public Adjacency {
 public:
  // `parts` are in the order of their nodes, and may change between draws. They hold the lists of
  // all the listed nodes. The arguments outlive this object.
  PartAdjacency(ThreadPool& pool, const Graph& graph, const std::vector<const PartLists*>& parts)
      : pool_(pool), graph_(graph), parts_(parts) {}

  void Draw(std::span<SampleRequest> requests, const HopSpec& hop,
            const MakeRoom& make_room) override;

 private:
  // The index of the last part that starts at or before `node`, from index `from` on.
  size_t PartOf(NodeId node, size_t from) const;
  void FindBounds(const SampleRequest& request) const;
  void DrawFor(const SampleRequest& request, const HopSpec& hop, Range nodes, uint64_t first) const;

  ThreadPool& pool_;
  const Graph& graph_;
  const std::vector<const PartLists*>& parts_;
};

}  // namespace sluice
