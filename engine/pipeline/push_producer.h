#pragma once

#include <cstdint>

#include "engine/batch/batch_source.h"
#include "engine/batch/codec.h"
#include "engine/pipeline/loader.h"
#include "net/ranks/channel.h"

namespace sluice {

// The batches of push-pull. Each rank samples its own, and pushes what the first layer needs of
// them to all the others. A group is then one step's batch of every rank, in the order of the
// ranks, with inputs from this rank's columns.
class PushProducer final : public BatchSource {
 public:
  // What a batch takes while it is being made, beyond what a Producer's does.
  static uint64_t ExtraBytes(std::span<const HopBound> hops, uint64_t label_bytes);

  // `columns` is the data set with only this rank's columns, and `loader` is over it. All ranks
  // give the same `steps` and `window`, which is in steps. `lists` is as for a Sampler.
  PushProducer(const Graph& columns, Loader& loader, Adjacency* lists, Channel& channel,
               const BatchSpec& spec, Range steps, uint64_t window);

  void Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) override;

 private:
  std::vector<Batch> Swap(std::vector<SampledBatch> own, Range indices);
  void Gather(std::span<Batch> batches, Profile& profile);

  const Graph& columns_;
  Scanner& scanner_;
  const LoaderPlan& plan_;
  Channel& channel_;
  const BatchSpec& spec_;
  Sampler sampler_;
  BatchCodec codec_;
  Range steps_;
  uint64_t window_;
};

}  // namespace sluice
