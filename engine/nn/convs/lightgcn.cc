// A layer of LightGCN (He et al. 2020), as PyG's LGConv:
//
//   out = D^-1/2 A D^-1/2 x
//
// The model is the mean of its input and all its layers' outputs: see nn/propagate.h.
#include "engine/nn/conv.h"

namespace sluice {
namespace {

class LightGcn final : public Conv {
 public:
  Aggregation Gather() const override {
    return {.rule = Aggregation::Rule::kSymmetric, .roots = true, .self_loops = false};
  }
  Projection Transform() const override { return {}; }
};

}  // namespace

template <>
std::unique_ptr<Conv> MakeConvOf<ModelKind::kLightGcn>(const ConvSpec& /*spec*/) {
  return std::make_unique<LightGcn>();
}

}  // namespace sluice
