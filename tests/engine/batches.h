// Reads a loader's batches back as plain edge lists.
#pragma once

#include <map>
#include <vector>

#include "engine/pipeline/loader.h"
#include "tests/engine/test_devices.h"
#include "tests/support/plain_graph.h"

namespace sluice::test {

// One hop: each destination node with its sampled neighbours, ascending.
using Hop = std::map<NodeId, std::vector<NodeId>>;

struct PlainBatch {
  bool operator==(const PlainBatch&) const = default;

  std::vector<NodeId> seeds;
  std::vector<Hop> hops;  // From the seeds outwards.
};

// A data set that is open, with a scanner over it.
struct OpenGraph {
  OpenGraph(const Resources& resources, const Path& folder);

  // Of the training split, with labels, for GraphSAGE.
  BatchSpec Spec(uint32_t batch_size, const std::vector<int>& fanout, uint64_t seed = 0) const;
  // Samples the batches together, from `dataset` or a `variant` of it.
  std::vector<PlainBatch> Sample(const BatchSpec& spec, Range indices,
                                 const Graph* variant = nullptr);
  // Runs a loader whose device keeps that share of the rows, and which passes over the rest.
  Profile Load(const BatchSpec& spec, const Accumulators& input, const Devices& devices,
               double kept, const std::function<void(const Batch&)>& consume) const;

  Graph dataset;
  Scanner scanner;
};

}  // namespace sluice::test
