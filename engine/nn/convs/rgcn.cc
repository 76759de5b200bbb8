// R-GCN (Schlichtkrull et al. 2018), with the normaliser that the paper takes for links:
//
//   out = the mean over the edges of W[relation] x + lin_r(the node's own row) + bias
//   W[relation] = the sum over the bases b of comp[relation][b] * V[b]
//
// `lin_l.weight` has the matrices V side by side. No W is ever made: the rows are added up once for
// each basis, and one product does the rest.
#include <cmath>
#include <utility>

#include "engine/nn/conv.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

class Rgcn final : public Conv {
 public:
  explicit Rgcn(const ConvSpec& s) : relations_(s.relations) {
    const uint32_t mixed = s.options.bases.value_or(0);
    const int64_t bases = tensors_.bases = mixed > 0 ? mixed : relations_;
    if (std::cmp_greater(bases * s.inputs, kMaxFeatureColumns)) {
      Fail(ErrorKind::kUsage,
           "{} matrices of {} columns are more than the {} columns that a layer may have; pass "
           "fewer --bases",
           bases, s.inputs, kMaxFeatureColumns);
    }
    const Initial glorot = Initial::Glorot(s.outputs, s.inputs);
    projection_ = {s.Add("lin_l.weight", {s.outputs, bases * s.inputs}, glorot),
                   s.Add("lin_r.weight", {s.outputs, s.inputs}, glorot),
                   s.Add("lin_l.bias", {s.outputs}, {})};
    // A mixture's expected square is 1, so a relation's matrix starts as large as a basis.
    if (mixed > 0)
      tensors_.mixtures = s.Add("comp", {relations_, bases}, {.bound = std::sqrt(3.0 / mixed)});
  }

  Aggregation Gather() const override {
    return {.rule = Aggregation::Rule::kMean, .roots = true, .relations = relations_};
  }
  RelationTensors Relate() const override { return tensors_; }
  Projection Transform() const override { return projection_; }

 private:
  uint32_t relations_;
  RelationTensors tensors_;
  Projection projection_;
};

}  // namespace

std::unique_ptr<Conv> MakeRgcn(const ConvSpec& spec) { return std::make_unique<Rgcn>(spec); }

}  // namespace sluice
