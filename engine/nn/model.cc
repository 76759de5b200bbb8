#include "engine/nn/model.h"

#include <fmt/format.h>

#include <utility>

namespace sluice {
namespace {

Gathered GatheredOf(const ModelInput& input) {
  const Accumulators& all = input.gathered;
  Gathered gathered{
      Value::Of(all.rows, {all.data, all.row_bytes(), all.dim, FeatureType::kF32, input.scales})};
  if (all.roots) {
    gathered.roots = Value::Of(all.rows, {all.data + (all.dim * sizeof(float)), all.row_bytes(),
                                          all.dim, all.root_type()});
  }
  return gathered;
}

}  // namespace

Model::Model(const ModelOptions& options, uint32_t feature_dim, uint32_t classes, bool weighted)
    : fanout_(options.fanout) {
  while (layers() < fanout_.size()) {
    AddStage(options, layers_.empty() ? feature_dim : layers_.back().outputs, classes, weighted);
  }
}

void Model::AddStage(const ModelOptions& options, uint32_t inputs, uint32_t classes,
                     bool weighted) {
  const size_t index = layers();
  const bool last = index + 1 == fanout_.size();
  Stage stage{.inputs = inputs, .outputs = last ? classes : options.hidden};
  stage.conv = MakeConv({options, tensors_, index, last, inputs, stage.outputs});
  const bool has_weights = stage.conv->Transform().weights != TensorList::kNone;
  if (!has_weights) stage.outputs = inputs;
  stage.activates = has_weights && !last;
  stage.gathering = stage.conv->Gather();
  stage.gathering.weights &= weighted && options.edge_weights;
  // All hops are sampled alike, so the last layer gets roots too.
  stage.gathering.roots |= options.residual;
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
  Gathering sampled = gathering(0);
  sampled.roots |= sampled.rule == Gathering::Rule::kAttention;  // For the destinations' logits.
  return HopsFor(sampled, fanout);
}

Accumulators Model::InputLayout(Precision precision) const {
  return {.dim = inputs(0),
          .roots = Hops(fanout_).back().gathering.roots,
          .narrow = precision == Precision::kBf16};
}

uint32_t Model::ProjectedWidth(size_t layer) const {
  const TensorId weights = layers_[layer].conv->Transform().weights;
  return weights == TensorList::kNone ? inputs(layer) : tensors_.specs()[weights].shape[0];
}

Value Model::Project(const Scope& scope, size_t layer, const Value& rows) const {
  return scope.tape().Evaluate({rows, scope.Partition(layers_[layer].conv->Transform().weights)});
}

Value Model::Logits(const Scope& scope, size_t layer, const Value& rows) const {
  return scope.tape().Evaluate(scope.Sync(layers_[layer].conv->Scatter(scope, rows)));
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
  return 2 * sources * width < (3 * width) + (12 * edges * gathering(layer).heads);
}

Gathered Model::Attend(const Scope& scope, size_t layer, const Value& rows,
                       const Edges& edges) const {
  Tape& tape = scope.tape();
  const bool projects = AttendsToProjectedRows(layer);
  const Value logits = Logits(scope, layer, rows);
  Gathered gathered{
      tape.Attend(projects ? Project(scope, layer, rows) : rows, logits, edges, projects)};
  if (layers_[layer].residual) {
    gathered.roots = tape.Gather(rows, edges, /*sums=*/false, /*roots=*/true).roots;
  }
  return gathered;
}

Affine Model::Combine(const Scope& scope, size_t layer, const Gathered& gathered,
                      bool projected) const {
  const Stage& stage = layers_[layer];
  const Projection projection = stage.conv->Transform();
  const Value root_weights = scope.Partition(projection.root_weights);
  Affine sum{.input = gathered.sums};
  if (!projected) {
    sum.weights = scope.Partition(projection.weights);
    sum.heads = stage.gathering.heads;
    if (!root_weights.empty()) sum.root_input = gathered.roots;
    sum.root_weights = root_weights;
  } else if (!root_weights.empty()) {
    sum = {.input = gathered.roots, .weights = root_weights, .addend = gathered.sums};
  }
  sum = scope.Sync(sum);
  sum.bias = scope[projection.bias];
  Affine out = stage.conv->Apply(scope, sum);
  if (stage.residual) {
    Affine residual = scope.Sync({gathered.roots, scope.Partition(stage.residual_weights)});
    residual.addend = out.addend;
    out.addend = scope.tape().Evaluate(residual);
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
  return scope.tape().Evaluate(Combine(scope, layer, gathered, projected),
                               ActivationOf(scope, layer, {}));
}

Value Model::Run(const Scope& scope, const ModelInput& input, Output output, const Dropout& dropout,
                 const ColumnShare* share) const {
  Tape& tape = scope.tape();
  const bool attends = gathering(0).rule == Gathering::Rule::kAttention;
  // With attention, the sums of the last hop are just the sources' rows.
  Gathered gathered = GatheredOf(input);
  if (attends) gathered.sums.columns.scales = nullptr;
  const Edges* next = input.hops.data();
  for (size_t layer = 0;; ++layer) {
    const Scope here = scope.SplitBy(layer == 0 ? share : nullptr);
    if (attends) gathered = Attend(here, layer, std::exchange(gathered.sums, {}), *next++);
    const Affine out =
        Combine(here, layer, std::exchange(gathered, {}), attends && AttendsToProjectedRows(layer));
    const Activation activation = ActivationOf(scope, layer, dropout);
    if (layer + 1 == layers()) return tape.Evaluate(out);
    if (output == Output::kEmbeddings && layer + 2 == layers()) {
      return tape.Gather(tape.Evaluate(out, activation), *next, /*sums=*/false, /*roots=*/true)
          .roots;
    }
    gathered = attends
                   ? Gathered{tape.Evaluate(out, activation)}
                   : tape.EvaluateAndGather(out, activation, *next++, gathering(layer + 1).roots);
  }
}

}  // namespace sluice
