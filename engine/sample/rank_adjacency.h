#pragma once

#include <cstdint>
#include <vector>

#include "engine/batch/bounds.h"
#include "engine/sample/adjacency.h"
#include "net/ranks/channel.h"

namespace sluice {

// Adjacency that is hashed over the ranks. A rank draws for the nodes that it holds, and asks the
// owner of each other node to draw for it, so only samples move. Every rank calls Draw for every
// hop, though it may have no requests.
class RankAdjacency final : public Adjacency {
 public:
  // The most bytes that a rank takes for one batch, whether its own or another's.
  static uint64_t Footprint(const HopBound& hop);

  // Bucket r of `hashed` is rank r's.
  RankAdjacency(Scanner& scanner, const Graph& graph, const HashedAdjacency& hashed,
                Channel& channel)
      : resources_(scanner.resources()),
        nodes_(graph.info().nodes),
        hashed_(hashed),
        held_(scanner, graph, hashed),
        channel_(channel) {}

  void Draw(std::span<SampleRequest> requests, const HopSpec& hop,
            const MakeRoom& make_room) override;

 private:
  struct PeerRequest;

  int OwnerOf(NodeId node) const;
  std::vector<Payload> Ask(std::span<const SampleRequest> requests) const;
  std::vector<Payload> Answer(std::span<const Payload> questions, const HopSpec& hop);
  std::vector<PeerRequest> ReadQuestions(std::span<const Payload> questions) const;
  void ReadAnswers(std::span<const Payload> answers, std::span<SampleRequest> requests,
                   const HopSpec& hop, const MakeRoom& make_room) const;

  const Resources& resources_;
  uint64_t nodes_;
  const HashedAdjacency& hashed_;
  StoredAdjacency held_;
  Channel& channel_;
};

}  // namespace sluice
