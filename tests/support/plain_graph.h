// Small graphs held in plain vectors, for references to compute on and for writing as data sets.
#pragma once

#include <cstdint>
#include <vector>

#include "sluice/dataset.h"
#include "storage/dataset/manifest.h"
#include "storage/resources.h"

namespace sluice::test {

struct PlainGraph {
  size_t nodes() const { return neighbours.size(); }

  std::vector<std::vector<NodeId>> neighbours;  // Incoming; each list ascends.
  std::vector<std::vector<float>> weights;      // Of those edges, or none.
  uint32_t dim = 0;
  std::vector<float> features;  // Sums of them depend on the order, and on rounding to bf16.
  uint32_t classes = 0;
  std::vector<int32_t> labels;
  std::vector<NodeId> train;
  std::vector<NodeId> valid;
  std::vector<NodeId> test;
};

struct GraphOptions {
  size_t nodes = 500;
  size_t degree = 8;  // About. Node 0 has none, node 1 is a hub, and one in ten is unlabelled.
  uint32_t dim = 19;
  uint32_t classes = 5;
  size_t split = 100;  // Nodes in each.
  bool weighted = false;
  uint64_t seed = 0;
};

// Neighbours mostly share a node's class, and features hint at it, so a model can learn.
PlainGraph RandomGraph(const GraphOptions& options);

// Rounds the features to values that `type` holds exactly.
void RoundFeatures(PlainGraph& graph, FeatureType type);

struct StoreOptions {
  FeatureType type = FeatureType::kF32;
  uint32_t id_bytes = 4;
  bool undirected = false;  // The caller vouches that the lists are.
};

// Writes the format directly, so that tests of the engine do not depend on import.
void Store(const PlainGraph& graph, const Path& folder, const StoreOptions& options = {});

}  // namespace sluice::test
