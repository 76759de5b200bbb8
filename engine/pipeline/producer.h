#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <vector>

#include "engine/batch/batch_source.h"
#include "engine/pipeline/plan.h"
#include "engine/sample/lookahead.h"

namespace sluice {

class RowFetcher;

// Window by window it samples batches and, unless the devices have all the features, fills their
// inputs: in one pass, or from `fetcher` if there is one.
class Producer final : public BatchSource {
 public:
  Producer(const Graph& dataset, const LoaderPlan& plan, Scanner& scanner, const BatchSpec& spec,
           uint64_t first, RowFetcher* fetcher);

  void Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) override;
  void SetComputeSeconds(double for_one_batch) override { compute_seconds_ = for_one_batch; }

 private:
  struct Window {
    std::vector<SampledBatch> samples;
    std::vector<BatchCost> costs;
  };

  // The first pass has the machine to itself.
  struct FirstPass {
    double seconds = 0;
    double wait_seconds = 0;
    size_t batches = 0;
  };

  double WindowShare() const;

  Window Assemble(BatchQueue& queue, const std::stop_token& stop, Profile& profile);
  void Gather(BatchQueue& queue, std::span<Batch> batches, std::span<const BatchCost> costs,
              const std::stop_token& stop, Profile& profile);

  const Graph& dataset_;
  const LoaderPlan& plan_;
  Scanner& scanner_;
  Sampler sampler_;
  const BatchSpec& spec_;
  EdgeKeys edge_keys_;
  Lookahead ahead_;
  RowFetcher* fetcher_;

  FirstPass first_pass_;
  std::atomic<double> compute_seconds_ = 0;
};

}  // namespace sluice
