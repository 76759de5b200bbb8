#include "engine/rows/rounds.h"

#include "engine/rows/last_hop.h"

namespace sluice {

std::vector<Batch> WithSortedLastHops(Scanner& scanner, Sampler& sampler, const BatchSpec& spec,
                                      EdgeKeys edge_keys, std::vector<SampledBatch> samples) {
  sampler.SampleLastHop(samples);
  std::vector<Batch> batches;
  batches.reserve(samples.size());
  for (SampledBatch& sample : samples) batches.push_back({.sample = std::move(sample)});
  std::vector<SortedEdges> sorted = SortLastHop(scanner, batches, spec, edge_keys);
  for (size_t i = 0; i < batches.size(); ++i)
    batches[i].sample.edge_weights = std::move(sorted[i].edge_weights);
  return batches;
}

}  // namespace sluice
