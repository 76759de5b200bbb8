#include "engine/pipeline/rounds.h"

#include <algorithm>

#include "engine/pipeline/last_hop.h"

namespace sluice {

RoundSampler::RoundSampler(const StoredDataset& dataset, const LoaderPlan& plan, Scanner& scanner,
                           const BatchSpec& spec, uint64_t first, uint64_t lookahead)
    : dataset_(dataset),
      plan_(plan),
      scanner_(scanner),
      spec_(spec),
      lookahead_(lookahead),
      sampler_(dataset, scanner, spec),
      unsampled_{first, spec.batches()} {}

std::vector<Batch> RoundSampler::Take(
    const std::function<bool(const SampledBatch&, const BatchCost&)>& takes) {
  std::vector<SampledBatch> samples;
  for (; !done(); ahead_.pop_back()) {
    if (ahead_.empty()) {
      const uint64_t end = std::min(unsampled_.begin + lookahead_, unsampled_.end);
      ahead_ = sampler_.SampleInnerHops({std::exchange(unsampled_.begin, end), end});
      std::ranges::reverse(ahead_);
    }
    if (!takes(ahead_.back(), CostOf(dataset_, spec_, plan_, ahead_.back()))) break;
    samples.push_back(std::move(ahead_.back()));
  }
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
