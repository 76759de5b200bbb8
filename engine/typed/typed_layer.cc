#include "engine/typed/typed_layer.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/typed/sparse_ops.h"

namespace sluice {
namespace {

// By default, R-GCN mixes a layer's weights from this many matrices if it has more edge types.
constexpr uint32_t kDefaultTypedBases = 16;

size_t NodeTypeIndex(const Encoders& encoders, const std::string& name) {
  return std::ranges::find(encoders.nodes, name, &NodeEncoder::name) - encoders.nodes.begin();
}

// Whether `hop` has destinations of that node type: the seeds, and the sources of earlier hops.
bool IsDestination(const Encoders& encoders, size_t hop, const std::string& type) {
  return type == encoders.seeds ||
         std::ranges::any_of(encoders.edges, [&](const EdgeEncoder& edge) {
           const auto end = edge.hops.begin() + static_cast<ptrdiff_t>(hop);
           return edge.src == type && std::find(edge.hops.begin(), end, true) != end;
         });
}

// The matrices in the basis of a layer that has that many edge types, or 0 if it has no basis.
uint32_t BasesOfLayer(const ModelOptions& options, size_t relations) {
  if (options.kind != ModelKind::kGcn || relations == 0) return 0;
  return options.bases.value_or(relations > kDefaultTypedBases ? kDefaultTypedBases : 0);
}

}  // namespace

TypedLayer::TypedLayer(const ModelOptions& options, const Encoders& encoders, size_t index,
                       TensorList& tensors)
    : index_(index), residual_(options.residual) {
  const size_t hop = encoders.hops - 1 - index;
  const uint32_t width = options.hidden;
  const Initial initial = Initial::Linear(width);
  RelationConv::Spec spec{.layer = fmt::format("layers.{}", index),
                          .width = width,
                          .heads = options.kind == ModelKind::kGat ? options.heads : 0};
  const auto drawn = [&](const EdgeEncoder& edge) { return edge.hops[hop]; };
  if (const uint32_t bases = BasesOfLayer(options, std::ranges::count_if(encoders.edges, drawn))) {
    spec.basis = tensors.Add(spec.layer + ".basis", {bases, int64_t{width} * width}, initial);
  }
  for (size_t type = 0; type < encoders.nodes.size(); ++type) {
    const NodeEncoder& nodes = encoders.nodes[type];
    if (!IsDestination(encoders, hop, nodes.name)) continue;
    const auto name = [&](std::string_view list, std::string_view tensor) {
      return fmt::format("{}.{}.{}.{}", spec.layer, list, type, tensor);
    };
    Destination& added = destinations_.emplace_back(Destination{.type = type});
    added.root_weights = tensors.Add(name("roots", "weight"), {width, width}, initial);
    added.bias = tensors.Add(name("roots", "bias"), {width}, initial);
    if (index == 0 && nodes.timed) {
      added.age_weights =
          tensors.Add(name("ages", "weight"), {width, kAgeFeatures}, Initial::Linear(kAgeFeatures));
    }
    if (options.layer_norm) {
      added.norm_weight = tensors.Add(name("norms", "weight"), {width}, {.centre = 1});
      added.norm_bias = tensors.Add(name("norms", "bias"), {width}, {});
    }
    for (spec.index = 0; spec.index < encoders.edges.size(); ++spec.index) {
      const EdgeEncoder& edges = encoders.edges[spec.index];
      if (edges.dst != nodes.name || !drawn(edges)) continue;
      added.relations.push_back(
          {spec.index, NodeTypeIndex(encoders, edges.src), RelationConv(spec, edges, tensors)});
    }
  }
}

Value TypedLayer::Sum(const Scope& scope, const TypedSchema& schema, const TypedBatch& batch,
                      const std::vector<Value>& sources, const Destination& destination) const {
  Tape& tape = scope.tape();
  const TypedHop& hop = HopIn(batch);
  const NodeSetId set = schema.binding.nodes[destination.type].set;
  const BatchArray<uint32_t>& own_rows = hop.frontiers[set].own_rows;
  const Value roots = SparseProductOf(
      tape, SparseOperand::Choosing(own_rows.size(), own_rows.placed()), sources[destination.type]);
  Affine own{
      .input = roots, .weights = scope[destination.root_weights], .bias = scope[destination.bias]};
  if (destination.age_weights != TensorList::kNone) {
    own.root_input = AgeFeatures(tape, roots.rows, batch.inputs[set].ages.placed());
    own.root_weights = scope[destination.age_weights];
  }
  Value sum = tape.Evaluate(own);
  if (residual_) AddSparseProduct(tape, SparseOperand::Choosing(roots.rows, nullptr), roots, sum);

  for (const Relation& relation : destination.relations) {
    const auto block =
        std::ranges::find(hop.blocks, schema.binding.edges[relation.type].set, &TypedBlock::set);
    if (block == hop.blocks.end()) continue;
    RelationConv::Operands operands{.sources = sources[relation.src], .roots = roots};
    if (const std::optional<TypeEncoder>& encoder = schema.edge_encoders[relation.type]) {
      operands.edges = encoder->Run(scope, {.count = block->indices.size(),
                                            .cells = block->cells.placed(),
                                            .weights = block->weights.placed()});
    }
    relation.conv.AddTo(scope, *block, operands, sum);
  }
  return sum;
}

std::vector<Value> TypedLayer::Run(const Scope& scope, const TypedSchema& schema,
                                   const TypedBatch& batch, const std::vector<Value>& sources,
                                   const Dropout& dropout) const {
  std::vector<Value> out(sources.size());
  for (const Destination& destination : destinations_) {
    const NodeSetId set = schema.binding.nodes[destination.type].set;
    if (HopIn(batch).frontiers[set].own_rows.empty()) continue;
    out[destination.type] = scope.tape().Evaluate(
        {.input = Sum(scope, schema, batch, sources, destination)},
        {.norm_weight = scope[destination.norm_weight],
         .norm_bias = scope[destination.norm_bias],
         .relu = true,
         .dropout = {dropout.rate, dropout.key.With(index_).With(destination.type)}});
  }
  return out;
}

}  // namespace sluice
