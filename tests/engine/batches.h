// Reads a loader's batches back as plain edge lists.
#pragma once

#include <map>
#include <vector>

#include "engine/pipeline/loader.h"
#include "tests/support/graph.h"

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

  // Of the training split, with labels.
  BatchSpec Spec(uint32_t batch_size, std::vector<int> fanout, uint64_t seed = 0) const;
  // Samples the batches together.
  std::vector<PlainBatch> Sample(const BatchSpec& spec, Range indices);
  // Runs a loader that keeps the features in memory, or one that passes over them.
  Profile Load(const BatchSpec& spec, Precision precision, bool resident,
               const Loader::Consumer& consume) const;

  StoredDataset dataset;
  Scanner scanner;
};

}  // namespace sluice::test
