// A graph layer of your own. Experimental: unlike the rest of the API, it may change.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace sluice {

// Each layer of the model computes
//
//   out = f(aggregate(the neighbours' rows) * W^T + the node's own row * R^T + b)
//
// Sluice does all but f, so the layer works from disk and with every strategy. f works on each row
// by itself, keeps its width, and may have parameters. It runs on the host, outside the budget, and
// may be called from several threads at once.
struct ExperimentalLayer {
  enum class Aggregation {
    kMean,       // The mean of the neighbours.
    kSum,        // The sum of the neighbours and the node.
    kSymmetric,  // The sum with GCN's symmetric normalisation.
  };

  struct Parameter {
    std::string name;
    // A matrix has width x width values, which start as a torch.nn.Linear's. Any other parameter
    // has `width` values, which start at `initial`.
    bool matrix = false;
    float initial = 0;
  };

  // The arguments of one call of f. Arrays are row-major.
  struct Call {
    size_t rows = 0;
    size_t width = 0;
    const float* input = nullptr;
    std::span<const float* const> parameters;
  };

  // The layer's name. A run records all but the functions, and asks for the same again.
  std::string name;
  Aggregation aggregation = Aggregation::kMean;
  std::vector<Parameter> parameters;
  std::function<void(const Call&, float* output)> forward;
  // Writes the gradients of the input and of each parameter, which it gets as zeros.
  std::function<void(const Call&, const float* of_output, float* of_input,
                     std::span<float* const> of_parameters)>
      backward;
};

}  // namespace sluice
