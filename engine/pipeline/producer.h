#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <vector>

#include "engine/pipeline/batch_queue.h"
#include "engine/pipeline/plan.h"
#include "engine/sample/sampler.h"

namespace sluice {

// The loading thread's side of one Loader::Run. Window by window it samples batches and, unless
// the devices have all the features, fills their inputs in one pass.
class Producer {
 public:
  Producer(const StoredDataset& dataset, const LoaderPlan& plan, Scanner& scanner,
           const BatchSpec& spec, uint64_t first, BatchQueue& queue);

  void Run(const std::stop_token& stop, Profile& profile);

  // Called from the consuming thread.
  void SetComputeSeconds(double for_one_batch) { compute_seconds_ = for_one_batch; }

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

  // One batch's edges from the rows that are passed over, in the order of the file.
  struct Wanted {
    Array<uint64_t> storage;
    std::span<uint64_t> keys;
    Array<float> factors;
  };

  double WindowShare() const;
  Wanted Sort(Batch& batch) const;
  void Weigh(std::span<const Batch> batches, std::span<Wanted> wanted);
  BatchCost CostOf(const SampledBatch& sample) const;
  Window Assemble(const std::stop_token& stop, Profile& profile);
  void Gather(std::span<Batch> batches, std::span<const BatchCost> costs,
              const std::stop_token& stop, Profile& profile);

  const StoredDataset& dataset_;
  const LoaderPlan& plan_;
  Scanner& scanner_;
  Sampler sampler_;
  const BatchSpec& spec_;
  EdgeKeys edge_keys_;
  Range unsampled_;
  BatchQueue& queue_;

  std::vector<SampledBatch> ahead_;  // Through their inner hops. The next is at the back.
  FirstPass first_pass_;
  std::atomic<double> compute_seconds_ = 0;
};

}  // namespace sluice
