// Model averaging. All sums are f64, and take the parts in the order that they are added.
//
// Adam divides each step by the size of the gradients that it has seen. A part holds few classes
// and few of the features that matter, so alone it would step as far on a weight that it knows
// nothing about as another does on one that it needs, and the average would be a vote. So the parts
// average those sizes too. Each keeps its own momentum.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/run/tensor_file.h"

namespace sluice {

class Averager {
 public:
  static uint64_t Footprint(const TensorList& tensors);

  Averager(BufferManager& memory, const TensorList& tensors);

  // Sets a part's second moment to the last round's average, before the part trains.
  void Prepare(const OptimiserState& optimiser) const;
  // Adds a part that has trained to the round's sums. `nodes` is its number of training nodes.
  void Add(double nodes, const Parameters& weights, const OptimiserState& optimiser) const;
  // Ends the round, and writes the average weights. `nodes` is the total over all the parts.
  void Finish(double nodes, const Parameters& average) const;

  bool finite() const;
  // All the averager's state, for a checkpoint.
  std::vector<TensorGroup> Groups(const Parameters& shaped) const;

 private:
  Array<double> weight_sum_;
  Array<double> square_sum_;
  // The last round's average of Adam's second moment, corrected for its bias.
  Array<double> mean_square_;
};

}  // namespace sluice
