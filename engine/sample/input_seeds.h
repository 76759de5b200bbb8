// From a loader's inputs to the seeds of its batches. A call reads each column once for them all.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/sample/input_list.h"
#include "engine/sample/input_order.h"
#include "storage/scan/scanner.h"

namespace sluice {

struct InputSeeds {
  // The most bytes that the seeds of one batch take, while they are read and afterwards.
  static uint64_t Footprint(const InputList& list);

  std::span<NodeId> sources() const { return nodes.span().first(source_count); }
  std::span<NodeId> destinations() const { return nodes.span().subspan(source_count); }
  // The index, among `inputs`, of the one that a seed is for.
  size_t InputOf(size_t seed) const {
    return (seed < source_count ? seed : seed - source_count) % inputs.size();
  }

  Array<uint64_t> inputs;  // Indices into the list, ascending.
  // The input nodes. For links, the sources and then the destinations, and in each of the two the
  // inputs' and then the negatives'.
  Array<NodeId> nodes;
  size_t source_count = 0;
  Array<Time> times;  // Each input's time, if the list is timed.
  Buffer examples;    // Each input's row of a task's split, if the list is one.
};

std::vector<InputSeeds> ReadInputSeeds(Scanner& scanner, const Graph& graph, const InputList& list,
                                       const InputOrder& order, Range batches);

// The last time that the seeds of an input see. A link sees only what came before it.
inline Time LastTimeSeen(const InputList& list, Time input) {
  return list.links() && input != kAlways ? input - 1 : input;
}

}  // namespace sluice
