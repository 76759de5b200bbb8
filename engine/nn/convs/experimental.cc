// A host's own layer. See include/sluice/experimental_layer.h.
#include <set>

#include "engine/nn/conv.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

class Experimental final : public Conv {
 public:
  Experimental(const ConvSpec& s, const ExperimentalLayer& layer)
      : layer_(layer),
        projection_{s.Add("lin_l.weight", {s.outputs, s.inputs}, Initial::Linear(s.inputs)),
                    s.Add("lin_r.weight", {s.outputs, s.inputs}, Initial::Linear(s.inputs)),
                    s.Add("lin_l.bias", {s.outputs}, Initial::Linear(s.inputs))} {
    std::set<std::string_view> names;
    for (const auto& [name, matrix, initial] : layer.parameters) {
      if (!names.insert(name).second)
        Fail(ErrorKind::kUsage, "a layer has two parameters named \"{}\"", name);
      own_.push_back(s.Add("own." + name, std::vector<int64_t>(matrix ? 2 : 1, s.outputs),
                           matrix ? Initial::Linear(s.outputs) : Initial{.centre = initial}));
    }
  }

  Aggregation Gather() const override {
    using Rule = Aggregation::Rule;
    const Rule rule = std::array{Rule::kMean, Rule::kSum, Rule::kSymmetric}.at(
        static_cast<size_t>(layer_.aggregation));
    return {.rule = rule, .roots = true, .weights = rule == Rule::kSymmetric};
  }
  Projection Transform() const override { return projection_; }

  Affine Apply(const Scope& scope, const Affine& sum) const override {
    std::vector<Value> operands = {scope.tape().Evaluate(sum)};
    for (const TensorId id : own_) operands.push_back(scope[id]);
    return {.input = scope.tape().CallHost(layer_, operands)};
  }
  Head Outputs() const override {
    return {{projection_.weights, projection_.root_weights}, projection_.bias, own_};
  }

 private:
  ExperimentalLayer layer_;
  Projection projection_;
  std::vector<TensorId> own_;
};

}  // namespace

std::unique_ptr<Conv> MakeExperimental(const ConvSpec& spec, const ExperimentalLayer& layer) {
  return std::make_unique<Experimental>(spec, layer);
}

}  // namespace sluice
