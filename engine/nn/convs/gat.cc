// Graph attention (Velickovic et al. 2018), as PyG's GATConv. Heads are concatenated, and the last
// layer has one.
#include "engine/nn/conv.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

class Gat final : public Conv {
 public:
  explicit Gat(const ConvSpec& s) : heads_(s.last ? 1 : s.options.heads) {
    if (s.outputs % heads_ != 0) {
      Fail(ErrorKind::kUsage, "--hidden is {}, but must be a multiple of --heads, which is {}",
           s.outputs, heads_);
    }
    const uint32_t width = s.outputs / heads_;
    weights_ = s.Add("lin.weight", {s.outputs, s.inputs}, Initial::Glorot(s.outputs, s.inputs));
    as_source_ = s.Add("att_src", {1, heads_, width}, Initial::Glorot(heads_, width));
    as_destination_ = s.Add("att_dst", {1, heads_, width}, Initial::Glorot(heads_, width));
    bias_ = s.Add("bias", {s.outputs}, {});
  }

  Affine Scatter(const Scope& scope, const Value& rows) const override {
    return {.input = rows,
            .weights = scope.tape().FoldAttention(scope.Partition(weights_), scope[as_source_],
                                                  scope[as_destination_], heads_)};
  }
  Aggregation Gather() const override {
    return {.rule = Aggregation::Rule::kAttention, .roots = false, .heads = heads_};
  }
  Projection Transform() const override { return {.weights = weights_, .bias = bias_}; }
  Head Outputs() const override { return {{weights_}, bias_, {as_source_, as_destination_}}; }

 private:
  uint32_t heads_;
  TensorId weights_;
  TensorId as_source_;
  TensorId as_destination_;
  TensorId bias_;
};

}  // namespace

template <>
std::unique_ptr<Conv> MakeConvOf<ModelKind::kGat>(const ConvSpec& spec) {
  return std::make_unique<Gat>(spec);
}

}  // namespace sluice
