#include "engine/rows/single_batch.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/rows/typed_rows.h"
#include "engine/sample/typed_footprint.h"
#include "engine/sample/typed_sampler.h"

namespace sluice {

Batch MakeTypedBatch(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
                     const AppendedRow* new_row) {
  TypedSampler sampler(graph, scanner, spec, new_row);
  std::vector<Batch> batches = sampler.SampleInnerHops({0, 1});
  sampler.SampleLastHop(batches);
  ReadTypedRows(scanner, graph, batches, new_row);
  return std::move(batches.front());
}

uint64_t TypedBatchFootprint(const Graph& graph, const TypedSampling& sampling,
                             const TypedBounds& bounds, uint64_t label_bytes) {
  const TypedFootprint footprint(graph, sampling, bounds, label_bytes);
  return std::max(footprint.inner_peak + footprint.inner_scratch, footprint.peak());
}

}  // namespace sluice
