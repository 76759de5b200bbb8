// Every model from its definition, in dense LibTorch operations on doubles.
#pragma once

#include <ATen/ATen.h>

#include <map>
#include <string>

#include "engine/nn/parameters.h"
#include "tests/engine/batches.h"

namespace sluice::test {

using NamedTensors = std::map<std::string, at::Tensor>;

at::Tensor AsDoubles(const float* values, at::IntArrayRef shape);
NamedTensors TensorsOf(const Parameters& parameters);

// What dropout multiplies each value by.
at::Tensor DropoutFactors(const Dropout& dropout, int64_t rows, int64_t columns);

// A batch of every node with all its neighbours.
PlainBatch WholeGraph(const PlainGraph& graph, size_t layers);

// For Precision::kBf16: the features and each operand of a matrix product, forward and backward,
// are rounded to bf16, and nothing else is.
struct Rounding {
  bool bf16 = false;
  // For each layer of GAT: whether its weights multiply the rows before attention adds them up.
  std::vector<bool> projects_first;
};

// The output of the first `layers` layers, with a row for each destination of the last of them.
at::Tensor ReferenceOutput(const PlainGraph& graph, const PlainBatch& batch,
                           const ModelOptions& options, const NamedTensors& weights, size_t layers,
                           const Dropout& dropout = {}, const Rounding& rounding = {});

}  // namespace sluice::test
