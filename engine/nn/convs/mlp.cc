// The baseline that ignores the graph: one layer of PyG's MLP, on the node's own row.
#include <fmt/format.h>

#include "engine/nn/conv.h"

namespace sluice {
namespace {

class Mlp final : public Conv {
 public:
  explicit Mlp(const ConvSpec& s)
      : weights_(s.tensors.Add(fmt::format("lins.{}.weight", s.index), {s.outputs, s.inputs},
                               Initial::Linear(s.inputs))),
        bias_(s.tensors.Add(fmt::format("lins.{}.bias", s.index), {s.outputs},
                            Initial::Linear(s.inputs))) {}

  Aggregation Gather() const override { return {.rule = Aggregation::Rule::kSelf, .roots = false}; }
  Projection Transform() const override { return {.weights = weights_, .bias = bias_}; }

 private:
  TensorId weights_;
  TensorId bias_;
};

}  // namespace

template <>
std::unique_ptr<Conv> MakeConvOf<ModelKind::kNone>(const ConvSpec& spec) {
  return std::make_unique<Mlp>(spec);
}

}  // namespace sluice
