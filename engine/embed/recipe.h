// What the options of `embed` mean for one graph.
//
// An epoch is a numbered list of walks, each a function of the seed, the epoch and its number. An
// edge that LINE draws is a walk of two nodes, with one pair.
#pragma once

#include <span>
#include <vector>

#include "engine/table/vectors.h"
#include "sluice/embed.h"
#include "storage/base/keyed_random.h"

namespace sluice {

// The matrices of the table that a pair's two nodes take their rows from.
struct MatrixPair {
  uint32_t centres;
  uint32_t contexts;
};

struct Recipe {
  Recipe(const EmbedOptions& given, const DatasetInfo& info);

  bool line() const { return options.method == EmbedMethod::kLine; }
  bool second_order() const { return options.p != 1 || options.q != 1; }

  RandomKey WalkKey(uint64_t epoch) const { return RandomKey(options.seed).With(1).With(epoch); }
  RandomKey WindowKey(uint64_t epoch) const { return RandomKey(options.seed).With(2).With(epoch); }
  RandomKey NegativeKey(uint64_t epoch) const {
    return RandomKey(options.seed).With(3).With(epoch);
  }

  float RateAt(uint64_t epoch, uint64_t walk) const;

  // The most and the mean pairs that one walk gives one MatrixPair.
  uint64_t MostPairs() const;
  double MeanPairs() const;

  // Sets how far each node of a walk reaches as a centre.
  void DrawReaches(RandomKey window_key, uint64_t walk, std::span<uint32_t> reaches) const;

  const EmbedOptions& options;
  uint64_t nodes;
  uint64_t walks;   // The walks in an epoch.
  uint32_t length;  // The nodes in a walk.
  uint32_t window;
  // The walks that one thread trains at a time. Their pairs are grouped together.
  uint64_t task_walks;
  bool weighted;
  std::vector<MatrixPair> matrix_pairs;
  VectorLayout layout;
  TableShape shape;
};

// How far an epoch has come. The walks before `walks` are done. So are, of those from there to
// `sweep_end`, the pairs whose centre is below `centres`, which counts through all the matrix
// pairs.
struct Cursor {
  // How many centres are done, of the walks at the cursor.
  uint64_t FirstCentre() const { return walks < sweep_end ? centres : 0; }

  uint64_t walks = 0;
  uint64_t sweep_end = 0;
  uint64_t centres = 0;
};

}  // namespace sluice
