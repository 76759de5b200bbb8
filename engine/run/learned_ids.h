// Which nodes of a typed data set a run has learned vectors for. An append keeps nodes' numbers, so
// the run's vectors suit any data set whose first nodes have the same ids.
#pragma once

#include <string>
#include <vector>

#include "engine/table/warm_start.h"
#include "storage/dataset/graph.h"

namespace sluice {

inline constexpr uint64_t kIdsInOneDigestStep = 4096;  // DigestOfIds looks this many up at once.

// A digest of the ids of a set's first `count` nodes, in order.
std::string DigestOfIds(const Resources& resources, const NodeSet& set, uint64_t count);

// The nodes of one type, as they were in a run's own data set.
struct LearnedIds {
  std::string type;
  uint64_t count = 0;
  std::string digest;
};

// Those of a link view's sources, and then of its destinations if they have another type.
std::vector<LearnedIds> LearnedIdsOf(const Resources& resources, const Graph& view);

// Where the rows of `run`, which has the nodes `learned`, belong in a link view. Throws kInput
// unless the view's types start with those nodes.
std::vector<RowMove> MovesInto(const Resources& resources, const Graph& view,
                               const std::vector<LearnedIds>& learned, const Path& run);

}  // namespace sluice
