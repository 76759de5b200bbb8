#include "engine/typed/typed_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/device/meta_device.h"
#include "engine/typed/typed_layer.h"

namespace sluice {
namespace {

// A binding to no graph, which is enough to lay out the tensors.
Binding Unbound(const Encoders& encoders) {
  const auto sets_of = [](const auto& types) {
    std::vector<BoundSet> sets(types.size());
    for (size_t i = 0; i < sets.size(); ++i) sets[i].first_cells.resize(types[i].fields.size());
    return sets;
  };
  return {sets_of(encoders.nodes), sets_of(encoders.edges)};
}

// The largest batch within `bounds`, for a MetaDevice. Every array is at `nowhere`.
TypedBatch LargestTypedBatch(const TypedBounds& bounds, const std::byte* nowhere) {
  const auto place = [&]<typename... T>(uint64_t size, BatchArray<T>&... arrays) {
    (arrays.PlaceAt({reinterpret_cast<const T*>(nowhere), size}), ...);
  };
  TypedBatch batch;
  for (size_t index = 0; index < bounds.blocks.size(); ++index) {
    TypedHop& hop = batch.hops.emplace_back();
    for (const uint64_t rows : bounds.rows[index])
      place(rows, hop.frontiers.emplace_back().own_rows);
    for (EdgeSetId set = 0; set < bounds.blocks[index].size(); ++set) {
      const auto [destinations, edges] = bounds.blocks[index][set];
      if (edges == 0) continue;
      TypedBlock& block = hop.blocks.emplace_back();
      block.set = set;
      place(destinations, block.destinations, block.degrees);
      place(destinations + 1, block.indptr);
      place(edges, block.indices);
    }
  }
  for (const uint64_t rows : bounds.rows.back()) place(rows, batch.inputs.emplace_back().nodes);
  return batch;
}

// The most device bytes that `model` takes at once, on the largest batch.
uint64_t PeakOfTypedModel(const TypedModel& model, const Device& device, Precision precision,
                          const TypedBounds& bounds, Output output, bool backward) {
  MetaDevice meta(device);
  auto* const nowhere = reinterpret_cast<float*>(meta.nowhere());
  const TypedBatch batch = LargestTypedBatch(bounds, meta.nowhere());
  Tape tape(meta, precision);
  const Value out = model.Run({tape, model.tensors(), nowhere, backward ? nowhere : nullptr},
                              {.typed = &batch}, output, {});
  if (backward) tape.Backward(out, out.floats());
  return meta.peak();
}

}  // namespace

struct TypedModel::Parts {
  Parts(const ModelOptions& options, const Encoders& encoders, Binding binding, uint32_t outputs,
        uint32_t learned_dim);

  uint32_t hidden;
  TensorList tensors;
  TypedSchema schema;
  std::vector<TypeEncoder> node_encoders;  // One for each of Encoders::nodes.
  std::vector<TypedLayer> layers;
  TensorId head_weights;
  TensorId head_bias;
};

TypedModel::Parts::Parts(const ModelOptions& options, const Encoders& encoders, Binding binding,
                         uint32_t outputs, uint32_t learned_dim)
    : hidden(options.hidden), schema{std::move(binding)} {
  Check(options);
  for (size_t i = 0; i < encoders.nodes.size(); ++i) {
    const TypeEncoder::Spec spec{
        .name = fmt::format("encoders.{}", i),
        .fields = encoders.nodes[i].fields,
        .learned_nodes = learned_dim > 0 ? encoders.nodes[i].learned_nodes : 0,
        .learned_dim = learned_dim,
        .width = hidden};
    node_encoders.emplace_back(spec, schema.binding.nodes[i], tensors);
  }
  schema.edge_encoders.resize(encoders.edges.size());
  for (size_t i = 0; i < encoders.edges.size(); ++i) {
    const EdgeEncoder& edges = encoders.edges[i];
    const TypeEncoder::Spec spec{
        .name = fmt::format("edge_encoders.{}", i),
        .fields = edges.fields,
        .weight = options.edge_weights && edges.weight ? &*edges.weight : nullptr,
        .width = hidden};
    if (spec.fields.empty() && spec.weight == nullptr) continue;
    schema.edge_encoders[i].emplace(spec, schema.binding.edges[i], tensors);
  }
  while (layers.size() < encoders.hops) {
    layers.emplace_back(options, encoders, layers.size(), tensors);
  }
  head_weights = tensors.Add("head.weight", {outputs, hidden}, Initial::Linear(hidden));
  head_bias = tensors.Add("head.bias", {outputs}, Initial::Linear(hidden));
}

void TypedModel::Check(const ModelOptions& options) {
  if (options.experimental_layer) {
    Fail(ErrorKind::kUsage, "an experimental layer does not take a data set with types");
  }
  if (options.kind == ModelKind::kGin || options.kind == ModelKind::kSgc) {
    Fail(ErrorKind::kUsage,
         "--model {} does not take a data set with types; pass sage, gcn, gat or none",
         Name(options.kind));
  }
  if (options.kind == ModelKind::kGat && options.hidden % options.heads != 0) {
    Fail(ErrorKind::kUsage, "--hidden is {}, but must be a multiple of --heads, which is {}",
         options.hidden, options.heads);
  }
  if (options.bases.value_or(0) > 0 && options.kind != ModelKind::kGcn) {
    Fail(ErrorKind::kUsage, "--bases is for --model gcn, but the model is {}", Name(options.kind));
  }
}

TensorList TypedModel::TensorsOf(const ModelOptions& options, const Encoders& encoders,
                                 uint32_t outputs, uint32_t learned_dim) {
  return Parts(options, encoders, Unbound(encoders), outputs, learned_dim).tensors;
}

TypedModel::TypedModel(const ModelOptions& options, const Encoders& encoders, const Graph& graph,
                       uint32_t outputs, uint32_t learned_dim)
    : parts_(std::make_unique<const Parts>(options, encoders, Bind(encoders, graph), outputs,
                                           learned_dim)) {}

TypedModel::TypedModel(TypedModel&& other) noexcept = default;
TypedModel::~TypedModel() = default;

const TensorList& TypedModel::tensors() const { return parts_->tensors; }

uint32_t TypedModel::width(Output output) const {
  if (output == Output::kEmbeddings) return parts_->hidden;
  return tensors().specs()[parts_->head_bias].floats.size();
}

Head TypedModel::head() const { return {{parts_->head_weights}, parts_->head_bias}; }

Value TypedModel::Run(const Scope& scope, const ModelInput& input, Output output,
                      const Dropout& dropout) const {
  const TypedBatch& batch = *input.typed;
  std::vector<Value> rows(parts_->node_encoders.size());
  for (size_t type = 0; type < rows.size(); ++type) {
    const TypedInput& raw = batch.inputs[parts_->schema.binding.nodes[type].set];
    if (raw.nodes.empty()) continue;
    rows[type] = parts_->node_encoders[type].Run(
        scope,
        {.count = raw.nodes.size(), .cells = raw.cells.placed(), .nodes = raw.nodes.placed()});
  }
  for (size_t layer = 0; layer < batch.hops.size(); ++layer) {
    rows = parts_->layers.at(layer).Run(scope, parts_->schema, batch, rows, dropout);
  }
  // The first frontier has only the seeds.
  const auto seeds = std::ranges::find(rows, false, &Value::empty);
  if (seeds == rows.end()) Fail(ErrorKind::kUsage, "a batch has no seeds that the model computes");
  if (output == Output::kEmbeddings) return *seeds;
  return scope.tape().Evaluate(
      {.input = *seeds, .weights = scope[parts_->head_weights], .bias = scope[parts_->head_bias]});
}

uint64_t TypedModel::Footprint(const Device& device, Precision precision, const TypedBounds& bounds,
                               Output output) const {
  return PeakOfTypedModel(*this, device, precision, bounds, output, /*backward=*/false);
}

uint64_t TypedModel::StepFootprint(const Device& device, Precision precision,
                                   const TypedBounds& bounds) const {
  return PeakOfTypedModel(*this, device, precision, bounds, Output::kLogits, /*backward=*/true);
}

}  // namespace sluice
