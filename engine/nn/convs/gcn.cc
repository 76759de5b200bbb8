// The graph convolution of Kipf and Welling (2017), as PyG's GCNConv:
//
//   out = D^-1/2 (A + I) D^-1/2 x W^T + bias
#include "engine/nn/conv.h"

namespace sluice {
namespace {

class Gcn final : public Conv {
 public:
  explicit Gcn(const ConvSpec& s)
      : weights_(s.Add("lin.weight", {s.outputs, s.inputs}, Initial::Glorot(s.outputs, s.inputs))),
        bias_(s.Add("bias", {s.outputs}, {})) {}

  Aggregation Gather() const override {
    return {.rule = Aggregation::Rule::kSymmetric, .roots = false, .weights = true};
  }
  Projection Transform() const override { return {.weights = weights_, .bias = bias_}; }

 private:
  TensorId weights_;
  TensorId bias_;
};

}  // namespace

template <>
std::unique_ptr<Conv> MakeConvOf<ModelKind::kGcn>(const ConvSpec& spec) {
  return std::make_unique<Gcn>(spec);
}

}  // namespace sluice
