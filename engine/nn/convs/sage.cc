// GraphSAGE (Hamilton, Ying and Leskovec 2017), as PyG's SAGEConv:
//
//   out = lin_l(the mean of the neighbours) + lin_r(the node's own row)
//
// With relations, the mean is of gates[relation] * neighbour + shifts[relation]. The product is
// CompGCN's (Vashishth et al. 2020). The shift tells a node which relations it has.
#include "engine/nn/conv.h"

namespace sluice {
namespace {

class Sage final : public Conv {
 public:
  explicit Sage(const ConvSpec& s)
      : projection_{s.Add("lin_l.weight", {s.outputs, s.inputs}, Initial::Linear(s.inputs)),
                    s.Add("lin_r.weight", {s.outputs, s.inputs}, Initial::Linear(s.inputs)),
                    s.Add("lin_l.bias", {s.outputs}, Initial::Linear(s.inputs))},
        relations_(s.relations) {
    if (relations_ == 0) return;
    tensors_.gates = s.Add("gates", {relations_, s.inputs}, {.centre = 1});
    tensors_.shifts = s.Add("shifts", {relations_, s.inputs}, {});
  }

  Aggregation Gather() const override {
    return {.rule = Aggregation::Rule::kMean, .roots = true, .relations = relations_};
  }
  RelationTensors Relate() const override { return tensors_; }
  Projection Transform() const override { return projection_; }

 private:
  Projection projection_;
  uint32_t relations_;
  RelationTensors tensors_;
};

}  // namespace

template <>
std::unique_ptr<Conv> MakeConvOf<ModelKind::kSage>(const ConvSpec& spec) {
  return std::make_unique<Sage>(spec);
}

}  // namespace sluice
