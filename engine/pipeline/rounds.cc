#include "engine/pipeline/rounds.h"

#include "engine/pipeline/last_hop.h"

namespace sluice {

RoundSampler::RoundSampler(const StoredDataset& dataset, const LoaderPlan& plan, Scanner& scanner,
                           const BatchSpec& spec, uint64_t first, uint64_t lookahead)
    : dataset_(dataset),
      plan_(plan),
      scanner_(scanner),
      spec_(spec),
      sampler_(dataset, scanner, spec),
      ahead_(sampler_, {first, spec.batches()}, lookahead) {}

std::vector<Batch> RoundSampler::Take(
    const std::function<bool(const SampledBatch&, const BatchCost&)>& takes) {
  std::vector<SampledBatch> samples;
  while (!done() && takes(ahead_.Peek(), CostOf(dataset_, spec_, plan_, ahead_.Peek())))
    samples.push_back(ahead_.Take());
  sampler_.SampleLastHop(samples);
  std::vector<Batch> batches;
  batches.reserve(samples.size());
  for (SampledBatch& sample : samples) batches.push_back({.sample = std::move(sample)});
  std::vector<SortedEdges> sorted =
      SortLastHop(scanner_, batches, spec_, EdgeKeys(dataset_.info().nodes));
  for (size_t i = 0; i < batches.size(); ++i)
    batches[i].sample.factors = std::move(sorted[i].factors);
  return batches;
}

}  // namespace sluice
