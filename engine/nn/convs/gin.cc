// The graph isomorphism network (Xu et al. 2019), as PyG's GINConv with epsilon fixed at 0:
//
//   out = MLP(the node's own row + the sum of the neighbours)
//
// The MLP has two layers. Its inner width is --hidden even in the last layer, where a few classes
// would leave ReLU too little to work with.
//
// A link's score is a product of two outputs, and a hub's sum is thousands of times another node's,
// so a batch that met a hub would outweigh all the rest. For links the MLP therefore has a
// LayerNorm before its ReLU, where the paper has a batch norm.
#include "engine/nn/conv.h"

namespace sluice {
namespace {

class Gin final : public Conv {
 public:
  explicit Gin(const ConvSpec& s) {
    const uint32_t inner = s.options.hidden;
    s.Add("eps", {1}, {});  // PyG wants it in the file. With no gradient, it stays 0.
    first_weights_ = s.Add("nn.lins.0.weight", {inner, s.inputs}, Initial::Linear(s.inputs));
    first_bias_ = s.Add("nn.lins.0.bias", {inner}, Initial::Linear(s.inputs));
    if (s.bounded) {
      norm_weight_ = s.Add("nn.norms.0.weight", {inner}, {.centre = 1});
      norm_bias_ = s.Add("nn.norms.0.bias", {inner}, {});
    }
    weights_ = s.Add("nn.lins.1.weight", {s.outputs, inner}, Initial::Linear(inner));
    bias_ = s.Add("nn.lins.1.bias", {s.outputs}, Initial::Linear(inner));
  }

  Aggregation Gather() const override { return {.rule = Aggregation::Rule::kSum, .roots = false}; }
  Projection Transform() const override { return {.weights = first_weights_, .bias = first_bias_}; }
  Affine Apply(const Scope& scope, const Affine& sum) const override {
    return {.input = scope.tape().Evaluate(
                sum,
                {.norm_weight = scope[norm_weight_], .norm_bias = scope[norm_bias_], .relu = true}),
            .weights = scope[weights_],
            .bias = scope[bias_]};
  }
  Head Outputs() const override { return {{weights_}, bias_}; }

 private:
  TensorId first_weights_;
  TensorId first_bias_;
  TensorId norm_weight_ = TensorList::kNone;
  TensorId norm_bias_ = TensorList::kNone;
  TensorId weights_;
  TensorId bias_;
};

}  // namespace

template <>
std::unique_ptr<Conv> MakeConvOf<ModelKind::kGin>(const ConvSpec& spec) {
  return std::make_unique<Gin>(spec);
}

}  // namespace sluice
