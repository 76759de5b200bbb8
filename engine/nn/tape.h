// The operations that models are written in, each with its gradient.
//
// LibTorch's autograd would put its headers in every layer's file, and allocate outside the budget.
// Here all memory comes from the device, so running a model on a MetaDevice gives its footprint.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "engine/device/device.h"
#include "engine/nn/value.h"

namespace sluice {

// input * weights^T + root_input * root_weights^T + addend + bias, not yet computed, so that it can
// be fused with what follows. Any term but the first may be empty. Without weights it is `input`.
struct Affine {
  Value input;
  Value weights;
  Value root_input;
  Value root_weights;
  Value addend;
  Value bias;
  size_t heads = 1;  // Each head has its own columns of `input` and its own rows of `weights`.
};

// dropout(relu(layer_norm(x))).
struct Activation {
  Value norm_weight;
  Value norm_bias;
  bool relu = false;
  Dropout dropout;
};

// The neighbour sum and the own row of each destination of a hop. Either may be empty.
struct Gathered {
  Value sums;
  Value roots;
};

class Tape {
 public:
  Tape(Device& device, Precision precision) : device_(device), precision_(precision) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  Device& device() const { return device_; }
  Precision precision() const { return precision_; }

  // A result has a gradient if an operand has. `edges` must outlive Backward.
  Value Evaluate(const Affine& affine, const Activation& activation = {});
  Gathered Gather(const Value& rows, const Edges& edges, bool sums, bool roots);
  // As Gather(Evaluate(...)), but where the device can, the rows that Evaluate would give never
  // exist whole.
  Gathered EvaluateAndGather(const Affine& affine, const Activation& activation, const Edges& edges,
                             bool roots);
  // See portable::Attend and portable::FoldAttention.
  Value Attend(const Value& values, const Value& logits, const Edges& edges, bool sliced);
  Value FoldAttention(const Value& weights, const Value& as_source, const Value& as_destination,
                      size_t heads);

  // Calls a host program's layer on the first operand, with the others as its parameters. All the
  // operands are packed. `layer` must outlive Backward.
  Value CallHost(const ExperimentalLayer& layer, const std::vector<Value>& operands);

  // The next two members are for operations that are written in other files.
  // Uninitialised packed rows on the device.
  Value NewValue(size_t rows, size_t columns, bool has_gradient);
  // Has Backward call `step`, once it has been through all that was computed after this call.
  void OnBackward(std::function<void()> step) { steps_back_.push_back(std::move(step)); }

  // A value that a model leaves for its loss, beside its output. Empty if it leaves none.
  const Value& side_output() const { return side_output_; }
  void set_side_output(Value value) { side_output_ = std::move(value); }

  // Given the gradient of `output`, adds to those of the parameters. It frees values as it goes.
  void Backward(const Value& output, ConstRows gradient);
  // As above, where the outputs have been given their gradients already.
  void Backward();

 private:
  Value NewProduct(const Affine& affine);
  Value Plain(const Value& value);
  bool Fuses(const Affine& affine, const Activation& activation) const;
  void Multiply(const Affine& a, const Activation& activation, const Edges* next, const Value& out);
  Value Activate(const Value& in, const Value& addend, const Value& bias,
                 const Activation& activation);

  Device& device_;
  Precision precision_;
  std::vector<std::function<void()>> steps_back_;
  Value side_output_;
};

}  // namespace sluice
