#include "engine/nn/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/kernels/portable/gather.h"
#include "engine/nn/propagate.h"
#include "engine/nn/relate.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

Gathered DeferredOf(const ModelInput& input) {
  const Accumulators& all = input.gathered;
  const Value shape = Value::Of(all.rows, {.data = input.deferred->table, .count = all.dim});
  Gathered gathered{shape, all.roots ? shape : Value{}};
  gathered.sums.columns.normalisers = input.normalisers;
  gathered.sums.deferred = input.deferred;
  return gathered;
}

Gathered GatheredOf(const ModelInput& input) {
  if (input.deferred != nullptr) return DeferredOf(input);
  const Accumulators& all = input.gathered;
  Gathered gathered{Value::Of(
      all.rows, {all.data, all.row_bytes(), all.dim, FeatureType::kF32, input.normalisers})};
  if (all.roots) {
    gathered.roots = Value::Of(all.rows, {all.data + (all.dim * sizeof(float)), all.row_bytes(),
                                          all.dim, all.root_type()});
  }
  return gathered;
}

// With attention or relations, the sums of the last hop are just the sources' rows.
Value SourceRows(const ModelInput& input) {
  if (!input.rows.empty()) return input.rows;
  Value rows = GatheredOf(input).sums;
  rows.columns.normalisers = nullptr;
  return rows;
}

class PassOn final : public Conv {
 public:
  Aggregation Gather() const override { return {.rule = Aggregation::Rule::kSelf, .roots = false}; }
  Projection Transform() const override { return {}; }
};

Initial RelationsInitial(const LinkShape& link) {
  if (link.decoder == Decoder::kTransE) return Initial::Linear(link.dim);
  return {.bound = 0.5};
}

}  // namespace

bool PropagatesOverGraph(const ModelOptions& options) {
  return options.kind == ModelKind::kLightGcn &&
         std::ranges::all_of(options.fanout, [](int hop) { return hop == kAllNeighbours; });
}

Model::Model(const ModelOptions& options, uint32_t feature_dim, uint32_t classes, bool weighted,
             const ModelEnds& ends)
    : ends_(ends),
      fanout_(ends.bare ? std::vector{1} : options.fanout),
      over_graph_(PropagatesOverGraph(options)) {
  while (layers() < fanout_.size()) {
    AddStage(options, layers_.empty() ? feature_dim + learned_dim() : layers_.back().outputs,
             classes, weighted);
  }
  if (!links() || !link().has_relation_vectors()) return;
  if (link().decoder == Decoder::kComplEx && link().dim % 2 != 0) {
    Fail(ErrorKind::kUsage, "--{} is {}, but must be even for --decoder complex",
         ends.bare ? "dim" : "hidden", link().dim);
  }
  relations_ = tensors_.Add("decoder.relations", {link().relation_rows(), link().dim},
                            RelationsInitial(link()));
}

void Model::AddStage(const ModelOptions& options, uint32_t inputs, uint32_t classes,
                     bool weighted) {
  const size_t index = layers();
  const bool last = index + 1 == fanout_.size();
  Stage stage{.inputs = inputs, .outputs = last ? classes : options.hidden};
  stage.conv = ends_.bare ? std::make_unique<PassOn>()
                          : MakeConv({options, tensors_, index, last, inputs, stage.outputs,
                                      ends_.bounded, ends_.relations});
  const bool has_weights = stage.conv->Transform().weights != TensorList::kNone;
  if (!has_weights) stage.outputs = inputs;
  stage.activates = has_weights && !last;
  stage.aggregation = stage.conv->Gather();
  stage.aggregation.weights &= weighted && options.edge_weights;
  // All hops are sampled alike, so the last layer gets roots too.
  stage.aggregation.roots |= options.residual;
  stage.residual = stage.activates && options.residual;
  if (stage.residual && index == 0) {
    stage.residual_weights =
        tensors_.Add("residual.weight", {stage.outputs, inputs}, Initial::Linear(inputs));
  }
  if (stage.activates && options.layer_norm) {
    stage.norm_weight =
        tensors_.Add(fmt::format("norms.{}.weight", index), {stage.outputs}, {.centre = 1});
    stage.norm_bias = tensors_.Add(fmt::format("norms.{}.bias", index), {stage.outputs}, {});
  }
  layers_.push_back(std::move(stage));
}

std::vector<HopSpec> Model::Hops(std::span<const int> fanout) const {
  Aggregation sampled = aggregation(0);
  sampled.roots |= sampled.rule == Aggregation::Rule::kAttention;  // For the destinations' logits.
  return HopsFor(sampled, fanout.first(layers()), takes_rows());
}

Accumulators Model::InputLayout(Precision precision) const {
  return {.dim = inputs(0) - learned_dim(),
          .roots = Hops(fanout_).back().aggregation.roots,
          .narrow = precision == Precision::kBf16};
}

bool Model::TakesDeferredSums() const {
  return !takes_rows() && !propagates() && !layers_[0].residual &&
         layers_[0].conv->Transform().weights != TensorList::kNone;
}

uint32_t Model::ProjectedWidth(size_t layer) const {
  const TensorId weights = layers_[layer].conv->Transform().weights;
  return weights == TensorList::kNone ? inputs(layer) : tensors_.specs()[weights].shape[0];
}

Value Model::Project(const Scope& scope, size_t layer, const Value& rows) const {
  return scope.tape().Evaluate({rows, scope.Partition(layers_[layer].conv->Transform().weights)});
}

Value Model::Logits(const Scope& scope, size_t layer, const Value& rows) const {
  return scope.tape().Evaluate(layers_[layer].conv->Scatter(scope, rows));
}

// Projecting first multiplies every source; gathering first multiplies only the destinations, but
// has each head go over whole input rows for each edge. These are the two costs, for each input
// column of a destination, with a product's arithmetic counted as three times as fast. They rest on
// the fan-out alone, so that the choice, and the rounding with it, is the same for every batch.
bool Model::AttendsToProjectedRows(size_t layer) const {
  constexpr uint64_t kTypicalDegree = 16;
  const int fanout = fanout_[layers() - 1 - layer];
  const uint64_t edges = fanout == kAllNeighbours ? kTypicalDegree : fanout;
  const uint64_t sources = fanout == kAllNeighbours ? 2 : fanout;
  const uint64_t width = ProjectedWidth(layer);
  return 2 * sources * width < (3 * width) + (12 * edges * aggregation(layer).heads);
}

Gathered Model::Attend(const Scope& scope, size_t layer, const Value& rows, const Value& logits,
                       const Edges& edges) const {
  Tape& tape = scope.tape();
  const bool projects = AttendsToProjectedRows(layer);
  Gathered gathered{
      tape.Attend(projects ? Project(scope, layer, rows) : rows, logits, edges, projects)};
  if (layers_[layer].residual) {
    gathered.roots = tape.Gather(rows, edges, /*sums=*/false, /*roots=*/true).roots;
  }
  return gathered;
}

Model::Linear Model::Transform(const Scope& scope, size_t layer, const Gathered& gathered,
                               bool projected) const {
  const Stage& stage = layers_[layer];
  const Projection projection = stage.conv->Transform();
  const Value root_weights = scope.Partition(projection.root_weights);
  Affine sum{.input = gathered.sums};
  if (!projected) {
    sum.weights = scope.Partition(projection.weights);
    sum.heads = stage.aggregation.heads;
    if (!root_weights.empty()) sum.root_input = gathered.roots;
    sum.root_weights = root_weights;
  } else if (!root_weights.empty()) {
    sum = {.input = gathered.roots, .weights = root_weights, .addend = gathered.sums};
  }
  if (!stage.residual) return {sum};
  return {sum, {gathered.roots, scope.Partition(stage.residual_weights)}};
}

Affine Model::Apply(const Scope& scope, size_t layer, Linear linear) const {
  const Stage& stage = layers_[layer];
  linear.sum.bias = scope[stage.conv->Transform().bias];
  Affine out = stage.conv->Apply(scope, linear.sum);
  if (stage.residual) {
    linear.residual.addend = out.addend;
    out.addend = scope.tape().Evaluate(linear.residual);
  }
  return out;
}

Activation Model::ActivationOf(const Scope& scope, size_t layer, const Dropout& dropout) const {
  const Stage& stage = layers_[layer];
  if (!stage.activates) return {};
  return {.norm_weight = scope[stage.norm_weight],
          .norm_bias = scope[stage.norm_bias],
          .relu = true,
          .dropout = {dropout.rate, dropout.key.With(layer)}};
}

Value Model::Finish(const Scope& scope, size_t layer, const Gathered& gathered,
                    bool projected) const {
  return scope.tape().Evaluate(Apply(scope, layer, Transform(scope, layer, gathered, projected)),
                               ActivationOf(scope, layer, {}));
}

Value Model::Run(const Scope& scope, const ModelInput& input, Output output,
                 const Dropout& dropout) const {
  const Value out = RunLayers(scope, input, output, dropout);
  return ends_.unit_outputs ? ScaleLengths(scope.tape(), out, ends_.length_power) : out;
}

Value Model::RunLayers(const Scope& scope, const ModelInput& input, Output output,
                       const Dropout& dropout) const {
  if (over_graph_)
    return PropagateOverGraph(scope.tape(), input.rows, input.hops.front(), layers());
  if (propagates()) return PropagateOverHops(scope.tape(), input.rows, input.hops);
  Gathered gathered = GatheredOf(input);
  if (attends()) {
    gathered = Attend(scope, 0, SourceRows(input), PartialLogits(scope, input), input.hops.front());
  } else if (relates()) {
    gathered = GatherByRelation(scope, relation_tensors(0), SourceRows(input), input.hops.front());
  } else if (takes_rows()) {
    gathered =
        scope.tape().Gather(input.rows, input.hops.front(), /*sums=*/true, aggregation(0).roots);
  }
  Affine out = Apply(
      scope, 0,
      Transform(scope, 0, std::exchange(gathered, {}), attends() && AttendsToProjectedRows(0)));
  return RunOn(scope, std::move(out), input, output, dropout, 0);
}

Value Model::RunOn(const Scope& scope, Affine out, const ModelInput& input, Output output,
                   const Dropout& dropout, size_t projected_until) const {
  Tape& tape = scope.tape();
  const Edges* next = input.hops.data() + (takes_rows() ? 1 : 0);
  for (size_t layer = 1; layer < layers(); ++layer, ++next) {
    const Activation activation = ActivationOf(scope, layer - 1, dropout);
    if (output == Output::kEmbeddings && layer + 1 == layers()) {
      return tape.Gather(tape.Evaluate(out, activation), *next, /*sums=*/false, /*roots=*/true)
          .roots;
    }
    Gathered gathered;
    if (attends()) {
      const Value rows = tape.Evaluate(std::exchange(out, {}), activation);
      gathered = Attend(scope, layer, rows, Logits(scope, layer, rows), *next);
    } else if (relates()) {
      const Value rows = tape.Evaluate(std::exchange(out, {}), activation);
      gathered = GatherByRelation(scope, relation_tensors(layer), rows, *next);
    } else {
      gathered = tape.EvaluateAndGather(std::exchange(out, {}), activation, *next,
                                        aggregation(layer).roots);
    }
    const bool projected = attends() ? AttendsToProjectedRows(layer) : layer < projected_until;
    out = Apply(scope, layer, Transform(scope, layer, std::exchange(gathered, {}), projected));
  }
  return tape.Evaluate(out);
}

// Layers with no weights only gather, which commutes with the weights that follow them. So a split
// model applies those first, and what it adds up is narrow.
size_t Model::FirstWithWeights() const {
  size_t layer = 0;
  while (layers_[layer].conv->Transform().weights == TensorList::kNone) ++layer;
  return layer;
}

Value Model::PartialLogits(const Scope& split, const ModelInput& input) const {
  return Logits(split, 0, SourceRows(input));
}

std::vector<Value> Model::Partials(const Scope& split, const ModelInput& input,
                                   const Value& logits) const {
  const Gathered gathered = attends()
                                ? Attend(split, 0, SourceRows(input), logits, input.hops.front())
                                : GatheredOf(input);
  const Linear linear =
      Transform(split, FirstWithWeights(), gathered, attends() && AttendsToProjectedRows(0));
  std::vector<Value> partials = {split.tape().Evaluate(linear.sum)};
  if (layers_[0].residual) partials.push_back(split.tape().Evaluate(linear.residual));
  return partials;
}

Value Model::RunFrom(const Scope& scope, std::span<const Value> sums, const ModelInput& input,
                     const Dropout& dropout) const {
  return RunOn(scope, Apply(scope, 0, {{.input = sums.front()}, {.input = sums.back()}}), input,
               Output::kLogits, dropout, FirstWithWeights() + 1);
}

std::vector<uint32_t> Model::PartialWidths() const {
  std::vector<uint32_t> widths = {ProjectedWidth(FirstWithWeights())};
  if (layers_[0].residual) widths.push_back(outputs(0));
  return widths;
}

std::vector<InputTensor> Model::InputTensors() const {
  if (ends_.bare || propagates()) return {};
  const Projection projection = layers_[FirstWithWeights()].conv->Transform();
  std::vector<InputTensor> tensors = {
      {projection.weights, projection.bias, true},
      {projection.root_weights, projection.bias, false},
      {layers_[0].residual_weights, layers_[0].conv->Outputs().bias, false}};
  std::erase_if(tensors, [](const InputTensor& one) { return one.weights == TensorList::kNone; });
  return tensors;
}

std::vector<TensorId> Model::SplitTensors() const {
  std::vector<TensorId> ids;
  for (const InputTensor& tensor : InputTensors()) ids.push_back(tensor.weights);
  return ids;
}

std::span<const float> RelationsOf(const Model& model, const Parameters& weights) {
  if (model.relations() == TensorList::kNone) return {};
  const Range floats = weights.tensors()[model.relations()].floats;
  return weights.values().subspan(floats.begin, floats.size());
}

}  // namespace sluice
