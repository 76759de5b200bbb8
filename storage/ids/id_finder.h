#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "storage/dataset/graph.h"
#include "storage/ids/id_order.h"

namespace sluice {

// Finds the nodes of ids in a node set of any number of segments, by searching the ids on disk.
// Each search gallops from where the last ended, so ids in IdLess order read each block at most
// about once, and skip those that hold none of them. It serves as an IdDictionary::Assign.
class IdFinder {
 public:
  static uint64_t Footprint(const NodeSet& set);

  // The finder keeps the segments that the set has now.
  IdFinder(BufferManager& memory, const NodeSet& set);
  IdFinder(const IdFinder&) = delete;
  IdFinder& operator=(const IdFinder&) = delete;
  ~IdFinder();

  // The node of `id`, or kNoNode. Ids may come in any order.
  NodeId Find(std::string_view id);
  // The id of one node, valid until the next call. IdLookup is for many.
  std::string_view IdOf(NodeId node);

 private:
  class Segment;

  std::vector<std::unique_ptr<Segment>> segments_;
};

// The kind that covers the ids of all the set's segments: kText if any is text, kRow if the set is
// one run of consecutive integers, and otherwise kInteger.
IdKind IdKindOf(const NodeSet& set);
// The bytes of the set's longest id, as text.
uint32_t LongestId(const NodeSet& set);

}  // namespace sluice
