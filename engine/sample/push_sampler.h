#pragma once

#include <cstdint>

#include "engine/batch/bounds.h"
#include "engine/batch/codec.h"
#include "engine/sample/sampler.h"
#include "net/ranks/channel.h"

namespace sluice {

// The sampler of push-pull. Each rank samples its own batches, and pushes what the first layer
// needs of them to all the other ranks. So every rank has every batch, and positions are indices.
// All ranks must make the same calls, for the same batches.
class PushSampler final : public BatchSampler {
 public:
  // The bytes that a batch takes during SampleLastHop, beyond what it would with a Sampler.
  static uint64_t ExtraBytes(std::span<const HopBound> hops, uint64_t label_bytes);

  // `spec` has one share for each rank of `channel`. A pushed batch may take `most_bytes`.
  PushSampler(const Graph& graph, Scanner& scanner, const BatchSpec& spec, Adjacency* adjacency,
              Channel& channel, uint64_t most_bytes)
      : resources_(scanner.resources()),
        channel_(channel),
        own_(graph, scanner, spec, adjacency),
        codec_(graph, spec, BatchCodec::Form::kFirstLayer),
        most_bytes_(most_bytes) {}

  // Samples nothing, so that every rank plans its windows on the same sizes.
  std::vector<Batch> SampleInnerHops(Range positions) override;
  void SampleLastHop(std::span<Batch> batches) override;

 private:
  const Resources& resources_;
  Channel& channel_;
  Sampler own_;
  BatchCodec codec_;
  uint64_t most_bytes_;
};

}  // namespace sluice
