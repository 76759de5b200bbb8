// GraphSAGE (Hamilton, Ying and Leskovec 2017), as PyG's SAGEConv:
//
//   out = lin_l(the mean of the neighbours) + lin_r(the node's own row)
#include "engine/nn/conv.h"

namespace sluice {
namespace {

class Sage final : public Conv {
 public:
  explicit Sage(const ConvSpec& s)
      : projection_{s.Add("lin_l.weight", {s.outputs, s.inputs}, Initial::Linear(s.inputs)),
                    s.Add("lin_r.weight", {s.outputs, s.inputs}, Initial::Linear(s.inputs)),
                    s.Add("lin_l.bias", {s.outputs}, Initial::Linear(s.inputs))} {}

  Aggregation Gather() const override { return {.rule = Aggregation::Rule::kMean, .roots = true}; }
  Projection Transform() const override { return projection_; }

 private:
  Projection projection_;
};

}  // namespace

template <>
std::unique_ptr<Conv> MakeConvOf<ModelKind::kSage>(const ConvSpec& spec) {
  return std::make_unique<Sage>(spec);
}

}  // namespace sluice
