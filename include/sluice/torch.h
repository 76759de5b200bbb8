// For programs that use LibTorch, which must then link it. No other header includes this one.
#pragma once

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/autograd.h>

#include <utility>

#include "sluice/experimental_layer.h"
#include "sluice/loader.h"

namespace sluice {

// A batch as tensors, under PyG's names. `y` is undefined if the data set has no labels,
// `edge_weight` if no edge of the batch has a weight, and `edge_type` if none has a relation.
struct TorchBatch {
  at::Tensor x;
  at::Tensor edge_index;
  at::Tensor y;
  at::Tensor n_id;
  int64_t batch_size = 0;
  at::Tensor edge_weight;
  at::Tensor edge_type;
};

// Wraps any array of a batch as a matrix with `columns` columns, without a copy.
template <typename T>
at::Tensor ToTorch(const SharedArray<T>& array, int64_t columns) {
  const int64_t rows = columns == 0 ? 0 : std::ssize(array.values) / columns;
  return at::from_blob(
      array.values.data(), {rows, columns}, [owner = array.owner](void*) {},
      at::TensorOptions().dtype<T>());
}

// Wraps `batch` without a copy. The tensors keep their values alive.
inline TorchBatch ToTorch(const Subgraph& batch) {
  const auto share = []<typename T>(const SharedArray<T>& array, int64_t rows) {
    const int64_t columns = std::ssize(array.values) / rows;
    return ToTorch(array, columns).view({rows, columns});
  };
  const int64_t nodes = std::ssize(batch.nodes.values);
  TorchBatch tensors{share(batch.features, nodes),
                     share(batch.edges, 2),
                     {},
                     share(batch.nodes, 1)[0],
                     batch.nodes_per_hop.front()};
  if (!batch.classes.values.empty()) tensors.y = share(batch.classes, 1)[0];
  if (!batch.targets.values.empty()) tensors.y = share(batch.targets, nodes);
  if (batch.edge_weights.owner) tensors.edge_weight = share(batch.edge_weights, 1)[0];
  if (batch.edge_relations.owner) tensors.edge_type = share(batch.edge_relations, 1)[0];
  return tensors;
}

// Gives `layer` its two functions from one, f(input, parameters), whose gradients autograd finds.
inline ExperimentalLayer ExperimentalTorchLayer(
    ExperimentalLayer layer,
    const std::function<at::Tensor(const at::Tensor&, at::TensorList)>& f) {
  using Call = ExperimentalLayer::Call;
  static constexpr auto kView = [](const float* values, at::IntArrayRef shape) {
    return at::from_blob(const_cast<float*>(values), shape, at::kFloat);
  };
  // The input, and then the parameters.
  const auto operands = [specs = layer.parameters](const Call& call) {
    const auto width = static_cast<int64_t>(call.width);
    std::vector tensors = {kView(call.input, {static_cast<int64_t>(call.rows), width})};
    for (size_t i = 0; i < specs.size(); ++i) {
      tensors.push_back(
          kView(call.parameters[i], std::vector<int64_t>(specs[i].matrix ? 2 : 1, width)));
    }
    return tensors;
  };
  layer.forward = [f, operands](const Call& call, float* output) {
    const std::vector<at::Tensor> in = operands(call);
    const at::AutoGradMode mode(false);
    kView(output, in[0].sizes()).copy_(f(in[0], at::TensorList(in).slice(1)));
  };
  layer.backward = [f, operands](const Call& call, const float* of_output, float* of_input,
                                 std::span<float* const> of_parameters) {
    const std::vector<at::Tensor> in = operands(call);
    const at::AutoGradMode mode(true);
    for (const at::Tensor& tensor : in) tensor.set_requires_grad(true);
    const std::vector<at::Tensor> gradients =
        torch::autograd::grad({f(in[0], at::TensorList(in).slice(1))}, in,
                              {kView(of_output, in[0].sizes())}, {}, false, /*allow_unused=*/true);
    for (size_t i = 0; i < in.size(); ++i) {
      if (gradients[i].defined())
        kView(i == 0 ? of_input : of_parameters[i - 1], in[i].sizes()).copy_(gradients[i]);
    }
  };
  return layer;
}

}  // namespace sluice
