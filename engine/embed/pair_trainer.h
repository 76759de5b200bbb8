// From walks to steps on the table, in the order that suits its home.
#pragma once

#include <functional>

#include "engine/embed/plan.h"
#include "engine/embed/walk_graph.h"
#include "engine/embed/walks.h"
#include "engine/kernels/skip_gram.h"

namespace sluice {

struct PairTally {
  void Add(const PairTally& more) {
    loss += more.loss;
    pairs += more.pairs;
  }

  double loss = 0;
  uint64_t pairs = 0;
};

struct PairJob {
  // A callback that gets what has been trained since the last call. With a cursor, the table has
  // all of it and nothing else, and may be saved. `walks` is for showing progress. It may throw, to
  // stop.
  using Progress =
      std::function<void(const PairTally&, uint64_t walks, const std::optional<Cursor>&)>;

  const Resources& resources;
  const Recipe& recipe;
  const EmbedShapes& plan;
  const WalkGraph& graph;
  LearnedTable& table;
  EmbedProfile& profile;
  Progress progress;
};

// Both trainers below train on whatever of `walks` is not done at `from`, where the walks start.

// Trains a table in memory or on servers, in the order of the walks.
void TrainInOrder(const PairJob& job, const Walks& walks, const Cursor& from);
uint64_t InOrderFootprint(const Recipe& recipe, TableHome home, int threads);

// Trains a table on disk: see sweep.cc.
void Sweep(const PairJob& job, const Walks& walks, const Cursor& from);
uint64_t SweepFootprint(const Recipe& recipe, const Paging& paging, int threads);

}  // namespace sluice
