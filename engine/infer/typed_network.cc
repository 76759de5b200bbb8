#include "engine/infer/typed_network.h"

#include <algorithm>

#include "engine/batch/typed_batch.h"
#include "engine/typed/sparse_ops.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

size_t LayersThatCompute(const TypedSampling& sampling, const Graph& graph, NodeSetId set) {
  for (size_t hop = 0; hop <= sampling.hops(); ++hop) {
    if (sampling.Reaches(hop, set)) return sampling.hops() - hop;
  }
  Fail(ErrorKind::kUsage,
       "the model has no vectors for \"{}\", which its hops from \"{}\" do not reach; train with "
       "more hops in --fanout",
       graph.nodes(set).name, graph.nodes(sampling.seeds).name);
}

// The last `hops` of `whole`, from seeds of `set`. No hops become one that draws nothing, since a
// sampler needs one to read the seeds' rows.
TypedSampling LastHopsFrom(const TypedSampling& whole, const Graph& graph, NodeSetId set,
                           size_t hops) {
  ModelOptions options;
  options.temporal = whole.temporal;
  options.fanout.assign(std::max<size_t>(hops, 1), 0);
  for (size_t hop = whole.hops() - hops; hop < whole.hops(); ++hop) {
    for (EdgeSetId edges = 0; edges < graph.edge_sets().size(); ++edges)
      options.edge_fanouts[graph.edges(edges).name].push_back(whole.fanouts[hop][edges]);
  }
  return TypedSampling::Of(graph, set, options);
}

}  // namespace

TypedNetwork::TypedNetwork(const TypedRun& run, const Graph& graph, NodeSetId set)
    : model_(run.model()),
      layers_(LayersThatCompute(run.sampling(), graph, set)),
      sampling_(LastHopsFrom(run.sampling(), graph, set, layers_)) {}

Value TypedNetwork::Run(const Scope& scope, const ModelInput& input, Output output,
                        const Dropout& dropout) const {
  if (layers_ > 0) return model_.Run(scope, input, output, dropout);
  const NodeSetId set = sampling_.seeds;
  const TypedInput& raw = input.typed->inputs[set];
  TypedBatch without_hops;
  without_hops.inputs.resize(input.typed->inputs.size());
  without_hops.inputs[set].nodes.PlaceAt({raw.nodes.placed(), raw.nodes.size()});
  without_hops.inputs[set].cells.PlaceAt({raw.cells.placed(), raw.cells.size()});
  const Value encoded = model_.Run(scope, {.typed = &without_hops}, output, dropout);
  const BatchArray<uint32_t>& rows = input.typed->hops.front().frontiers[set].own_rows;
  return SparseProductOf(scope.tape(), SparseOperand::Choosing(rows.size(), rows.placed()),
                         encoded);
}

uint64_t TypedNetwork::Footprint(const Device& device, Precision precision, TypedBounds bounds,
                                 Output output) const {
  if (layers_ > 0) return model_.Footprint(device, precision, bounds, output);
  // Choosing the seeds' rows takes no more than encoding a row for each seed does.
  bounds.blocks.clear();
  bounds.rows.resize(1);
  return 2 * model_.Footprint(device, precision, bounds, output);
}

}  // namespace sluice
