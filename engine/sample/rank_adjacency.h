#pragma once

#include <cstdint>
#include <vector>

#include "engine/batch/bounds.h"
#include "engine/sample/adjacency.h"
#include "net/ranks/channel.h"

namespace sluice {

// Lists that are hashed over the ranks. A rank draws from those that it holds, and asks the home of
// each other node to draw for it, so only samples move. Every rank calls Draw for every hop, though
// it may have no wishes.
class RankAdjacency final : public Adjacency {
 public:
  // The most that a rank takes for one batch, whether its own or another's.
  static uint64_t Footprint(const HopBound& hop);

  // Bucket r of `hashed` is rank r's.
  RankAdjacency(Scanner& scanner, const Graph& dataset, const HashedAdjacency& hashed,
                Channel& channel)
      : resources_(scanner.resources()),
        nodes_(dataset.info().nodes),
        hashed_(hashed),
        held_(scanner, dataset, hashed),
        channel_(channel) {}

  void Draw(std::span<SampleRequest> wishes, const HopSpec& hop,
            const MakeRoom& make_room) override;

 private:
  struct Errand;

  int HomeOf(NodeId node) const;
  std::vector<Payload> Ask(std::span<const SampleRequest> wishes) const;
  std::vector<Payload> Answer(std::span<const Payload> requests, const HopSpec& hop);
  std::vector<Errand> ReadRequests(std::span<const Payload> requests) const;
  void ReadAnswers(std::span<const Payload> answers, std::span<SampleRequest> wishes,
                   const HopSpec& hop, const MakeRoom& make_room) const;

  const Resources& resources_;
  uint64_t nodes_;
  const HashedAdjacency& hashed_;
  StoredAdjacency held_;
  Channel& channel_;
};

}  // namespace sluice
