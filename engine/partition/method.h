// The one interface that every partitioner has.
#pragma once

#include "engine/partition/weighted_graph.h"
#include "sluice/partition.h"

namespace sluice::partition {

struct Method {
  Needs (*needs)(const Sizes& sizes);
  // Gives each node of `graph`, which is simple and undirected, a part. The result is a function of
  // the graph, the job's sizes but for `threads`, its balance and its key.
  Saved (*run)(const Job& job, const Level& graph);
  bool keeps_balance = false;  // Whether the method promises the job's balance, and holds a chunk.
  // The default chunk is this share of the edges, if that is above a million.
  double least_chunk = 0;
  bool reads_edges = true;
};

Method MethodOf(PartitionMethod method);

}  // namespace sluice::partition
