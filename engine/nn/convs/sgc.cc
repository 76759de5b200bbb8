// Simple graph convolution (Wu et al. 2019), as one of PyG's SGConv with K hops:
//
//   out = (D^-1/2 (A + I) D^-1/2)^K x W^T + bias
#include "engine/nn/conv.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

class Sgc final : public Conv {
 public:
  explicit Sgc(const ConvSpec& s) {
    if (s.options.layer_norm || s.options.residual) {
      Fail(ErrorKind::kUsage,
           "--model sgc has no hidden layers, so drop --layer-norm and --residual");
    }
    if (!s.last) return;
    weights_ =
        s.tensors.Add("convs.0.lin.weight", {s.outputs, s.inputs}, Initial::Linear(s.inputs));
    bias_ = s.tensors.Add("convs.0.lin.bias", {s.outputs}, Initial::Linear(s.inputs));
  }

  Aggregation Gather() const override {
    return {.rule = Aggregation::Rule::kSymmetric, .roots = false, .weights = true};
  }
  Projection Transform() const override { return {.weights = weights_, .bias = bias_}; }

 private:
  TensorId weights_ = TensorList::kNone;
  TensorId bias_ = TensorList::kNone;
};

}  // namespace

template <>
std::unique_ptr<Conv> MakeConvOf<ModelKind::kSgc>(const ConvSpec& spec) {
  return std::make_unique<Sgc>(spec);
}

}  // namespace sluice
