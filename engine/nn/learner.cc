#include "engine/nn/learner.h"

#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/scalar_tensor.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "engine/nn/forward.h"
#include "engine/nn/serial_torch.h"

namespace sluice {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// An uninitialised tensor that is charged to the budget for as long as it lives.
at::Tensor BudgetedTensor(BufferManager& memory, size_t rows, size_t columns) {
  auto floats =
      std::make_shared<Array<float>>(memory.AllocateArray<float>(rows * columns, "activations"));
  return at::from_blob(
      floats->data(), {static_cast<int64_t>(rows), static_cast<int64_t>(columns)},
      [floats](void*) {}, at::kFloat);
}

// Tensors over the floats of `parameters`.
variable_list ViewsOf(const Parameters& parameters) {
  variable_list views;
  for (const TensorSpec& spec : parameters.tensors()) {
    views.push_back(at::from_blob(&parameters.values()[spec.floats.begin], spec.shape, at::kFloat));
  }
  return views;
}

// What a layer's backward pass needs.
struct LayerCall : torch::CustomClassHolder {
  LayerCall(const Compute& with, const Layer& bound) : compute(with), layer(bound) {}

  Compute compute;
  Layer layer;
  Array<uint8_t> mask;
  variable_list gradients;  // Where those of the layer's parameters go.
};

// LayerForward and LayerBackward, as one node of the autograd graph. The tensor arguments tie the
// node into the graph; `call` already points at their values.
struct FusedLayer : torch::autograd::Function<FusedLayer> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& /*neighbour_weight*/,
                            const at::Tensor& /*root_weight*/, const at::Tensor& /*bias*/,
                            const at::Tensor& input, const c10::intrusive_ptr<LayerCall>& call) {
    const Layer& layer = call->layer;
    BufferManager& memory = call->compute.memory;
    if (layer.next != nullptr) {
      call->mask = memory.AllocateArray<uint8_t>(
          layer.input.rows * MaskRowBytes(layer.weights.rows), "activations");
    }
    const auto [rows, columns] = OutputShape(layer);
    at::Tensor output = BudgetedTensor(memory, rows, columns);
    LayerForward(call->compute, layer, call->mask.data(), output.data_ptr<float>());
    context->save_for_backward({input});
    context->saved_data["call"] = c10::IValue::make_capsule(call);
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const auto call =
        c10::static_intrusive_pointer_cast<LayerCall>(context->saved_data["call"].toCapsule());
    const Layer& layer = call->layer;
    variable_list gradients = call->gradients;
    LayerGradients into{.weights = {gradients[ModelShape::kNeighbourWeight].data_ptr<float>(),
                                    gradients[ModelShape::kRootWeight].data_ptr<float>()},
                        .bias = gradients[ModelShape::kBias].data_ptr<float>()};
    at::Tensor input;
    if (context->get_saved_variables().front().requires_grad()) {
      input = BudgetedTensor(call->compute.memory, layer.input.rows, layer.input.columns());
      into.input = input.data_ptr<float>();
    }
    LayerBackward(call->compute, layer, call->mask.data(),
                  upstream.front().contiguous().data_ptr<float>(), into);
    gradients.insert(gradients.end(), {input, at::Tensor()});
    return gradients;
  }
};

// LibTorch allocates the log-softmax, its gradient and the logits' gradient itself.
uint64_t LossBytes(uint64_t rows, uint64_t classes) { return 3 * rows * classes * sizeof(float); }

}  // namespace

BatchLoss ComputeGradient(const Compute& compute, const Parameters& weights, const Batch& batch,
                          const Dropout& dropout, const Parameters& gradient) {
  const Array<int32_t>& labels = batch.sample.labels;
  const uint64_t labelled = labels.size() - std::ranges::count(labels, kUnlabelled);
  if (labelled == 0) return {};

  const SerialTorch serial;
  const at::AutoGradMode grad_mode(true);
  const Reservation loss_memory =
      compute.memory.Reserve(LossBytes(labels.size(), weights.shape().classes), "the loss");
  const variable_list leaves = ViewsOf(weights);
  for (const at::Tensor& leaf : leaves) leaf.set_requires_grad(true);
  const variable_list gradients = ViewsOf(gradient);

  at::Tensor values = at::scalar_tensor(0, at::kFloat);  // The first layer's input is the batch's.
  for (size_t index = 0; index < batch.layers(); ++index) {
    auto call = c10::make_intrusive<LayerCall>(
        compute, BindLayer(weights, batch, index, values.data_ptr<float>()));
    call->layer.dropout = {.rate = dropout.rate, .key = dropout.key.With(index)};
    const size_t first = index * ModelShape::kTensorsPerLayer;
    call->gradients = {gradients[first], gradients[first + 1], gradients[first + 2]};
    values = FusedLayer::apply(leaves[first], leaves[first + 1], leaves[first + 2], values, call);
  }

  const auto targets = compute.memory.AllocateArray<int64_t>(labels.size(), "labels");
  std::ranges::copy(labels, targets.begin());
  const at::Tensor loss =
      at::cross_entropy_loss(values, at::from_blob(targets.data(), {values.size(0)}, at::kLong), {},
                             at::Reduction::Mean, kUnlabelled);
  torch::autograd::grad({loss}, leaves);  // Its results are views of `gradient`.
  return {.mean = loss.item<double>(), .labelled = labelled};
}

uint64_t GradientFootprint(const ModelShape& shape, std::span<const HopBound> hops, int threads) {
  const uint64_t rows = hops.front().destinations;
  return LayersFootprint(shape, hops, threads, Passes::kForwardAndBackward) +
         LossBytes(rows, shape.classes) + BufferManager::Charge(rows * sizeof(int64_t));
}

void AdamStep(LearnerState& state, const Parameters& gradient, double lr, double weight_decay) {
  const SerialTorch serial;
  const auto flat = [](const Parameters& parameters) {
    return at::from_blob(parameters.values().data(), {std::ssize(parameters.values())}, at::kFloat);
  };
  const at::Tensor step = at::scalar_tensor(static_cast<double>(++state.steps), at::kFloat);
  at::_fused_adam_({flat(state.weights)}, {flat(gradient)}, {flat(state.first_moment)},
                   {flat(state.second_moment)}, {}, {step}, lr, /*beta1=*/0.9, /*beta2=*/0.999,
                   weight_decay, /*eps=*/1e-8, /*amsgrad=*/false, /*maximize=*/false);
}

}  // namespace sluice
