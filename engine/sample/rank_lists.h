#pragma once

#include <cstdint>
#include <vector>

#include "engine/sample/bounds.h"
#include "engine/sample/lists.h"
#include "net/ranks/channel.h"

namespace sluice {

// Lists that are hashed over the ranks. A rank draws from those that it holds, and asks the home of
// each other node to draw for it, so only samples move. Every rank calls Draw for every hop, though
// it may have no wishes.
class RankLists final : public Lists {
 public:
  // The most that a rank takes for one batch, whether its own or another's.
  static uint64_t Footprint(const HopBound& hop);

  // Bucket r of `hashed` is rank r's.
  RankLists(Scanner& scanner, const StoredDataset& dataset, const HashedLists& hashed,
            Channel& channel)
      : resources_(scanner.resources()),
        nodes_(dataset.info().nodes),
        hashed_(hashed),
        held_(scanner, dataset, hashed),
        channel_(channel) {}

  void Draw(std::span<Wish> wishes, const HopSpec& hop, const MakeRoom& make_room) override;

 private:
  struct Errand;

  int HomeOf(NodeId node) const;
  std::vector<Payload> Ask(std::span<const Wish> wishes) const;
  std::vector<Payload> Answer(std::span<const Payload> requests, const HopSpec& hop);
  std::vector<Errand> ReadRequests(std::span<const Payload> requests) const;
  void ReadAnswers(std::span<const Payload> answers, std::span<Wish> wishes, const HopSpec& hop,
                   const MakeRoom& make_room) const;

  const Resources& resources_;
  uint64_t nodes_;
  const HashedLists& hashed_;
  StoredLists held_;
  Channel& channel_;
};

}  // namespace sluice
